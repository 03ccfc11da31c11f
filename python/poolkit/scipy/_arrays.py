"""Which of SciPy's inputs, border values and outputs give the same results in poolkit."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Options
from .._dispatch import apply

# SciPy computes in float64, which holds every integer up to this.
EXACT_INTEGERS = 2**53
# The types that SciPy filters, by their codes, in this machine's byte order.
DTYPES = {code: np.dtype(code) for code in "?bBhHiIlLqQfd"}
LIMITS = {code: (int(np.iinfo(code).min), int(np.iinfo(code).max)) for code in "bBhHiIlLqQ"}
LIMITS["?"] = (0, 1)
NUMBERS = (int, float, np.bool_, np.integer, np.floating)

# NumPy starts a search far sooner than a reduction, but copies an array that is not dense for it.
_MIN_REDUCTION = 1024
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def is_served(x: NDArray[Any]) -> bool:
    return x.dtype.char in DTYPES and x.ndim > 0 and x.size > 0


def is_writable(output: NDArray[Any]) -> bool:
    return output.dtype.char in DTYPES and output.flags.writeable


def fill_for(cval: Any, source: str, target: str) -> float | None:
    """`cval` as an element of the input, or None if that would change the result.

    SciPy casts it to the input's type in some filters, and keeps it in float64 in others.
    """
    fill = float(cval)
    if target in LIMITS and not _holds(target, fill, fill, EXACT_INTEGERS):
        return None
    if source in LIMITS:
        return (
            int(fill) if fill.is_integer() and _holds(source, fill, fill, EXACT_INTEGERS) else None
        )
    if math.isnan(fill) or ("f" in (source, target) and _LARGEST_FLOAT32 < abs(fill) < math.inf):
        return None
    return fill if source == "d" or target == "f" or float(np.float32(fill)) == fill else None


def values_survive(x: NDArray[Any], target: str, bound: int = EXACT_INTEGERS) -> bool:
    """Whether SciPy's casts, to float64 and then to `target`, keep the order of x's elements.

    A NaN has no place in an order, so what SciPy makes of one depends on its algorithm. Integers
    must also be within `bound` of zero. The elements are read only if their type leaves a doubt.
    """
    source = x.dtype.char
    if target == "?" and source != "?":
        return False
    if source in LIMITS:
        if _holds(target, *LIMITS[source], bound):
            return True
    elif target in (source, "d"):
        return not math.isnan(_highest(x))
    return _holds(target, _lowest(x), _highest(x), bound)


def _lowest(x: NDArray[Any]) -> Any:
    return x.item(x.argmin()) if x.size < _MIN_REDUCTION else x.min().item()


def _highest(x: NDArray[Any]) -> Any:
    return x.item(x.argmax()) if x.size < _MIN_REDUCTION else x.max().item()


def _holds(code: str, low: float, high: float, bound: int) -> bool:
    lowest, highest = LIMITS.get(code, (-bound, bound))
    return lowest <= low and high <= highest and -bound <= low and high <= bound


def filtered(x: NDArray[Any], options: Options) -> NDArray[Any]:
    result: NDArray[Any] = apply("window_filter", (x,), options, None, None)
    return result


def filter_into(
    output: NDArray[Any], x: NDArray[Any], options: Options, dtype: np.dtype[Any]
) -> NDArray[Any]:
    """`options` give a result of `dtype`, which is cast as in C. `output` may overlap `x`."""
    if output.dtype == dtype and not np.may_share_memory(x, output):
        apply("window_filter", (x,), options, output, None)
    else:
        np.copyto(output, filtered(x, options), casting="unsafe")
    return output
