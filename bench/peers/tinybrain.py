"""tinybrain's downsampling. Its means take Fortran order with planar channels, so they get that."""

from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np
import tinybrain

from cases import Array, Route
from filter_cases import FilterCase
from picture_cases import PictureCase


def version() -> str:
    return metadata.version("tinybrain")


def _in_fortran_order(
    case: PictureCase | FilterCase, shrink: Callable[..., Any], factor: int, **options: Any
) -> Route:
    order = [*reversed(case.axes), *range(case.rank, case.x.ndim)]
    x = np.asfortranarray(case.x.transpose(order))

    def run() -> Array:
        y: Array = shrink(x, (factor,) * case.rank, **options)[-1]
        return y

    return Route(run, lambda: run().transpose(np.argsort(order)))


def _mean(case: PictureCase | FilterCase, sparse: bool) -> Route:
    """Only halving is compiled, and it can go down several levels at once."""
    levels = case.window.bit_length() - 1
    factor, levels = (2, levels) if case.window == 2**levels else (case.window, 1)
    average = tinybrain.downsample_with_averaging
    return _in_fortran_order(case, average, factor, num_mips=levels, sparse=sparse)


def _filter_routes(case: FilterCase) -> list[Route]:
    """It can skip zeros, but not NaNs. Only the first level of its modes is a block's mode."""
    sparse = case.missing == 0
    if case.averages and (sparse or case.missing is None):
        return [_mean(case, sparse)]
    if case.reducer == "mode" and case.window == 2:
        factor = (2, 2, 1) if sparse and case.rank == 2 else (2,) * case.rank

        def shrink(x: Array, _: object) -> Any:
            return tinybrain.downsample_segmentation(x, factor, sparse=sparse)

        return [_in_fortran_order(case, shrink, 2)]
    return []


def routes(case: PictureCase | FilterCase) -> list[Route]:
    if not case.shrinks:
        return []
    if isinstance(case, FilterCase):
        return _filter_routes(case)
    if case.averages:
        return [_mean(case, sparse=False)]
    factor = (case.window,) * case.rank
    return [Route.allocating(lambda: tinybrain.downsample_with_max_pooling(case.x, factor)[0])]
