"""`scipy.ndimage`'s filters, into given arrays, and `scipy.stats.mode` for blocks."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy
from scipy import ndimage, stats

from cases import Array, Route
from filter_cases import FilterCase

# A filter first makes a table of offsets, with an entry for each tap at each place near a border.
_MAX_OFFSETS = 2**26


def version() -> str:
    return str(scipy.__version__)


def _filter(case: FilterCase, x: Array, y: Array) -> Callable[[], object]:
    if case.dtype == bool:
        morph = ndimage.binary_dilation if case.reducer == "max" else ndimage.binary_erosion
        return partial(morph, x, case.footprint, output=y)
    function = {
        "max": ndimage.maximum_filter,
        "min": ndimage.minimum_filter,
        "median": ndimage.median_filter,
        "rank": partial(ndimage.rank_filter, rank=case.kth),
    }[case.reducer]
    return partial(function, x, footprint=case.footprint, output=y)


def _line_by_line(case: FilterCase) -> Route:
    """Only an input of one axis gets the median that slides."""
    x = case.x.swapaxes(case.axes[0], -1)

    def run() -> list[Array]:
        return [ndimage.median_filter(line, case.window) for line in np.atleast_2d(x)]

    return Route(run, lambda: np.reshape(run(), x.shape).swapaxes(case.axes[0], -1))


def routes(case: FilterCase) -> list[Route]:
    if case.reducer == "mode" and case.missing is None:
        rows = len(case.x) // 8

        def mode() -> Array:
            y: Array = stats.mode(case.flat_blocks(case.x[:rows]), axis=-1).mode
            return y

        return [Route(mode, mode, share=rows / len(case.x))]
    if (
        case.function != "window_filter"
        or case.footprint.sum() * case.footprint.size > _MAX_OFFSETS
    ):
        return []
    if case.rank == 1 and len(case.shape) == 1:
        return [_line_by_line(case)]
    whole = case.band_route(partial(_filter, case))
    return [whole, _line_by_line(case)] if case.rank == 1 and len(case.shape) == 2 else [whole]
