"""SciPy's minimum, maximum and rank filters, and so its flat grey morphology.

SciPy's own helpers read the arguments, so these mean what they do in stock and raise its errors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .._base.types import Options
from . import _arrays

_BORDERS = {name: name for name in ("reflect", "mirror", "nearest", "wrap", "constant")} | {
    "grid-mirror": "reflect",
    "grid-wrap": "wrap",
    "grid-constant": "constant",
}


def min_or_max_filter(
    x: NDArray[Any],
    size: Any,
    footprint: Any,
    structure: Any,
    output: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    minimum: int,
    axes: Any = None,
) -> NDArray[Any] | None:
    if structure is not None:
        if size is not None or (footprint := _flat_footprint(footprint, structure)) is None:
            return None
    elif (size is None) == (footprint is None):
        return None
    if (target := _target(x, output)) is None:
        return None
    axes = ndimage._ni_support._check_axes(axes, x.ndim)
    options: Options = {"reducer": "min" if minimum else "max"}
    if footprint is not None:
        footprint = np.asarray(footprint, bool, "C")
        if not (taps := np.count_nonzero(footprint)):
            return None
        if taps < footprint.size or structure is not None:
            return _under_footprint(target, x, options, footprint, axes, origin, mode, cval)
        size = footprint.shape

    per_axis = ndimage._ni_support._normalize_sequence
    options |= {
        "axes": axes,
        "origin": origin if type(origin) is int else per_axis(origin, len(axes)),
        "window": size if type(size) is int else per_axis(size, len(axes)),
    }
    modes = [mode] if isinstance(mode, str) else per_axis(mode, len(axes))
    return _run(target, x, options, modes, cval)


def rank_filter(
    x: NDArray[Any],
    rank: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    operation: str = "rank",
    axes: Any = None,
) -> NDArray[Any] | None:
    if (size is None) == (footprint is None) or (target := _target(x, output)) is None:
        return None
    axes = ndimage._ni_support._check_axes(axes, x.ndim)
    if footprint is None:
        footprint = np.ones(ndimage._ni_support._normalize_sequence(size, len(axes)), bool)
    footprint = np.asarray(footprint, bool, "C")
    taps = int(np.count_nonzero(footprint))
    rank = _rank_among(taps, rank, operation)
    # Stock hands the first and the last rank to `min_or_max_filter`.
    if not 0 < rank < taps - 1:
        return None
    options: Options = {"reducer": "rank", "rank": rank}
    return _under_footprint(target, x, options, footprint, axes, origin, mode, cval)


def _flat_footprint(footprint: Any, structure: Any) -> Any:
    """The footprint of a structure that adds nothing, or None."""
    heights = np.asarray(structure, np.float64)
    if heights.any():
        return None
    if footprint is None:
        return np.ones(heights.shape, bool)
    return footprint if np.shape(footprint) == heights.shape else None


def _rank_among(taps: int, rank: Any, operation: str) -> Any:
    """Counted from the lowest. It is out of range if stock's would be."""
    if operation == "median":
        return taps // 2
    if operation == "rank":
        return rank + taps if rank < 0 else rank
    percentile = rank + 100.0 if rank < 0 else rank
    return int(float(taps) * percentile / 100.0) if 0 <= percentile < 100 else -1


def _target(x: NDArray[Any], output: Any) -> NDArray[Any] | None:
    """Where the result goes, or None if it would not be stock's."""
    if not _arrays.is_served(x):
        return None
    if output is None:
        target = np.empty(x.shape, x.dtype.char)
    elif not _arrays.is_writable(target := ndimage._ni_support._get_output(output, x)):
        return None
    return target if _arrays.values_survive(x, target.dtype.char) else None


def _under_footprint(
    target: NDArray[Any],
    x: NDArray[Any],
    options: Options,
    footprint: NDArray[Any],
    axes: tuple[int, ...],
    origin: Any,
    mode: Any,
    cval: Any,
) -> NDArray[Any] | None:
    if not isinstance(mode, str):
        return None
    options["footprint"] = ndimage._filters._expand_footprint(x.ndim, axes, footprint)
    if type(origin) is not int or origin != 0:
        options["origin"] = ndimage._filters._expand_origin(x.ndim, axes, origin)
    return _run(target, x, options, [mode], cval)


def _run(
    target: NDArray[Any], x: NDArray[Any], options: Options, modes: list[Any], cval: Any
) -> NDArray[Any] | None:
    """`modes` has one item for all axes, or one for each."""
    borders = [_BORDERS.get(mode) if isinstance(mode, str) else None for mode in modes]
    if None in borders or not isinstance(cval, _arrays.NUMBERS):
        return None
    options["border"] = borders[0] if len(borders) == 1 else borders
    if "constant" in borders:
        if (fill := _arrays.fill_for(cval, x.dtype.char, target.dtype.char)) is None:
            return None
        options["fill"] = fill
    return _arrays.filter_into(target, x, options, _arrays.DTYPES[x.dtype.char])
