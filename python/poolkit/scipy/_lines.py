"""SciPy's native filters along one axis, whose arguments its Python has already checked.

`uniform_filter` calls one for each axis, and so cuts integers once an axis, here as in stock.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import PoolkitError
from .._base.types import Options
from . import _arrays

# In the order of SciPy's codes, which end with "grid-wrap" and "grid-constant".
BORDERS = ("nearest", "wrap", "reflect", "mirror", "constant", "wrap", "constant")
# On fewer elements, poolkit does not win back what it takes to get there.
MIN_FOR_EXTREMES, MIN_FOR_MEANS = 8192, 32768
_EXACT_IN_FLOAT32 = 2**24

_Native = Callable[..., None]


def uniform(stock: _Native) -> _Native:
    """A tiny call takes stock 5 microseconds, so its way there is as short as it can be."""

    def uniform_filter1d(
        x: Any, size: Any, axis: int, output: Any, mode: int, cval: Any, origin: Any
    ) -> None:
        if x.size < MIN_FOR_MEANS or not _serve("mean", x, size, axis, output, mode, cval, origin):
            stock(x, size, axis, output, mode, cval, origin)

    return uniform_filter1d


def min_or_max(stock: _Native) -> _Native:
    def min_or_max_filter1d(
        x: Any, size: Any, axis: int, output: Any, mode: int, cval: Any, origin: Any, minimum: int
    ) -> None:
        if x.size < MIN_FOR_EXTREMES or not _serve(
            "min" if minimum else "max", x, size, axis, output, mode, cval, origin
        ):
            stock(x, size, axis, output, mode, cval, origin, minimum)

    return min_or_max_filter1d


def _serve(
    reducer: str,
    x: NDArray[Any],
    size: Any,
    axis: int,
    output: NDArray[Any],
    mode: int,
    cval: Any,
    origin: Any,
) -> bool:
    if not (
        _arrays.is_served(x)
        and _arrays.is_writable(output)
        and isinstance(size, int | np.integer)
        and size <= x.shape[axis]
        and isinstance(cval, _arrays.NUMBERS)
    ):
        return False
    source, target = x.dtype.char, output.dtype.char
    options: Options = {
        "reducer": reducer,
        "window": size,
        "axes": axis,
        "border": BORDERS[mode],
        "origin": origin,
    }
    if BORDERS[mode] == "constant":
        if (fill := _arrays.fill_for(cval, source, target)) is None:
            return False
        options["fill"] = fill
    if reducer == "mean":
        # Stock's running sum is as quick as a transposition, or a sum in 128 bits.
        if x.flags.fnc != output.flags.fnc or (source in _arrays.LIMITS and x.itemsize == 8):
            return False
        code = target if target in "fd" else _mean_to_truncate(x, target, int(size), options)
        options["result_dtype"] = "float32" if code == "f" else "float64"
    else:
        code = source if _arrays.values_survive(x, target) else None
    if code is None:
        return False
    try:
        _arrays.filter_into(output, x, options, _arrays.DTYPES[code])
    except PoolkitError:
        return False
    return True


def _mean_to_truncate(x: NDArray[Any], target: str, size: int, options: Options) -> str | None:
    """The type of a mean whose integer part is stock's. None if stock's sum would not be exact.

    If a type holds the sum, then rounding the mean to it cannot reach the next integer.
    """
    source, bound = x.dtype.char, _arrays.EXACT_INTEGERS // size
    if (
        source not in _arrays.LIMITS
        or target == "?"
        or abs(options.get("fill", 0)) > bound
        or not _arrays.values_survive(x, target, bound)
    ):
        return None
    return "f" if (_arrays.LIMITS[source][1] + 1) * size <= _EXACT_IN_FLOAT32 else "d"
