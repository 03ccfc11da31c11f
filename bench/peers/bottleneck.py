"""bottleneck's moving windows, one axis after another. It is compiled for no narrow integer."""

from collections.abc import Callable

import bottleneck
import numpy as np

from cases import Array, Route
from filter_cases import FilterCase
from picture_cases import PictureCase


def version() -> str:
    return str(bottleneck.__version__)


def _filter_routes(case: FilterCase) -> list[Route]:
    if case.function == "rolling":
        return [case.rolling_route(getattr(bottleneck, f"move_{case.reducer}"), **case.ddof)]
    if case.shrinks:
        if case.reducer == "mode" or case.missing == 0:
            return []
        skips = case.missing is not None or case.reducer == "mean"
        reduce = getattr(bottleneck, "nan" * skips + case.reducer)
        return [Route.allocating(lambda: reduce(case.flat_blocks(case.x), axis=-1))]
    if case.reducer != "median" or len(case.axes) > 1:
        return []

    def run() -> Array:
        x = case.x if case.dtype.kind == "f" else case.x.astype(np.float32)
        y: Array = bottleneck.move_median(x, case.window, axis=case.axes[0])
        return y

    return [_centred(run, case)]


def _centred(run: Callable[[], Array], case: PictureCase | FilterCase) -> Route:
    """bottleneck's windows end at their output, where the case's are centred on it."""
    return Route(run, lambda: np.roll(run(), -(case.window // 2), case.axes))


def routes(case: PictureCase | FilterCase) -> list[Route]:
    if isinstance(case, FilterCase):
        return _filter_routes(case)
    if case.shrinks or case.dtype.kind != "f":
        return []
    move = bottleneck.move_mean if case.averages else bottleneck.move_max

    def run() -> Array:
        y = case.x
        for axis in case.axes:
            y = move(y, case.window, axis=axis)
        return y

    return [_centred(run, case)]
