"""SciPy's binary morphology: an erosion is a minimum of bools, and a dilation a maximum."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .._base.types import Options
from . import _arrays

_INTEGERS = (int, np.integer)
# Starting a pass takes as long as so many elements do. Stock starts in about twice that time.
_ELEMENTS_OF_A_CALL = 120_000
# A shorter row of the array takes as long as one of this length.
_SHORTEST_ROW = 32
# So many passes, each with one row of a structure, take as long as stock's first iteration.
MAX_ROW_PASSES = 64


def binary_erosion(
    x: NDArray[Any],
    structure: Any,
    iterations: Any,
    mask: Any,
    output: Any,
    border_value: Any,
    origin: Any,
    invert: int,
    brute_force: Any,
    axes: Any,
) -> NDArray[Any] | None:
    """With `invert` it dilates, and the structure has already been mirrored."""
    # Fewer than one iteration is a propagation, with no bound on its passes.
    if not isinstance(iterations, _INTEGERS) or iterations < 1:
        return None
    if (int(iterations) - 2) * _ELEMENTS_OF_A_CALL > MAX_ROW_PASSES * x.size:
        return None
    if not (
        _arrays.is_served(x)
        and isinstance(border_value, _INTEGERS)
        and border_value in (0, 1)
        and (mask is None or _is_mask_of(x, mask))
    ):
        return None
    if not isinstance(output, np.ndarray):
        target = np.empty(x.shape, bool)
    elif output.shape == x.shape and _arrays.is_writable(output):
        target = np.asarray(output)
    else:
        return None

    axes = ndimage._ni_support._check_axes(axes, x.ndim)
    structure = _cross(len(axes)) if structure is None else np.asarray(structure, bool, "C")
    if structure.ndim != len(axes):
        return None
    structure = ndimage._filters._expand_footprint(x.ndim, axes, structure)
    origin = ndimage._filters._expand_origin(x.ndim, axes, origin)
    if iterations > 1 and not _passes_pay(x, math.prod(structure.shape[:-1]), int(iterations)):
        return None

    options: Options = {
        "reducer": "max" if invert else "min",
        "footprint": structure,
        "border": "constant",
        "fill": int(border_value),
        "origin": origin,
    }
    # Pillow's bools are 0 and 255, and stock's results are 0 and 1 whatever it is given.
    x = (x.view(np.uint8) if x.dtype == bool else x).astype(bool, "C")
    if iterations == 1 and mask is None:
        return _arrays.filter_into(target, x, options, x.dtype)
    kept = None if mask is None else x & ~mask
    for _ in range(iterations):
        x = _arrays.filtered(x, options)
        if kept is not None:
            x &= mask
            x |= kept
    target[...] = x
    return target


@functools.cache
def _cross(rank: int) -> NDArray[Any]:
    return np.asarray(ndimage.generate_binary_structure(rank, 1))


def _is_mask_of(x: NDArray[Any], mask: Any) -> bool:
    return type(mask) is np.ndarray and mask.dtype == bool and mask.shape == x.shape


def _passes_pay(x: NDArray[Any], rows: int, iterations: int) -> bool:
    """After its first iteration, stock visits only the neighbours of what has changed."""
    elements = math.prod(x.shape[:-1]) * max(x.shape[-1], _SHORTEST_ROW)
    cost = iterations * rows * elements + (iterations - 2) * _ELEMENTS_OF_A_CALL
    return cost <= MAX_ROW_PASSES * x.size
