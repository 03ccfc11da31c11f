"""tinybrain's downsampling. Its means take Fortran order with planar channels, so they get that."""

from importlib import metadata

import numpy as np
import tinybrain

from cases import Array, Route
from picture_cases import PictureCase


def version() -> str:
    return metadata.version("tinybrain")


def _mean(case: PictureCase, factor: int, levels: int) -> Route:
    order = [*reversed(case.axes), *range(case.rank, case.x.ndim)]
    x = np.asfortranarray(case.x.transpose(order))

    def run() -> Array:
        y: Array = tinybrain.downsample_with_averaging(x, (factor,) * case.rank, levels)[-1]
        return y

    return Route(run, lambda: run().transpose(np.argsort(order)))


def routes(case: PictureCase) -> list[Route]:
    if not case.shrinks:
        return []
    if not case.averages:
        factor = (case.window,) * case.rank
        return [Route.allocating(lambda: tinybrain.downsample_with_max_pooling(case.x, factor)[0])]
    # Only halving is compiled, and it can go down several levels at once.
    levels = case.window.bit_length() - 1
    return [_mean(case, 2, levels) if case.window == 2**levels else _mean(case, case.window, 1)]
