"""DIPlib's filters, on the case's own memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import diplib as dip

import poolkit
from cases import Array, Route
from filter_cases import FilterCase

dip.SetNumberOfThreads(poolkit.get_num_threads())


def version() -> str:
    return str(dip.__version__)


def _image(array: Array) -> Any:
    """Without the second argument, a short last axis would become channels."""
    return dip.Image(array, None)


def _filter(case: FilterCase, x: Array, y: Array) -> Callable[[], object]:
    # A box is named by its extents, innermost first.
    form = (case.footprint.shape[::-1], "rectangular") if case.is_box else (_image(case.footprint),)
    if case.reducer == "median":
        function = partial(dip.MedianFilter, kernel=dip.Kernel(*form))
    elif case.kth is not None:
        function = partial(dip.RankFilter, se=dip.SE(*form), rank=case.kth + 1)
    else:
        function = partial(dip.Dilation if case.reducer == "max" else dip.Erosion, se=dip.SE(*form))
    return partial(function, _image(x), out=_image(y))


def routes(case: FilterCase) -> list[Route]:
    if case.function != "window_filter":
        return []
    if case.reducer in ("max", "min"):
        return [case.route(_filter(case, case.x, case.out))]
    return [case.band_route(partial(_filter, case))]
