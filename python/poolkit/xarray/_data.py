"""What both `rolling` and `coarsen` ask of the data that they serve."""

from typing import Any

import numpy as np

from .._base.dlpack import is_from

_CODES = frozenset("?bBhHiIlLqQfd")


def is_lazy(data: Any) -> bool:
    return is_from(data, "dask.array", "Array")


def is_served(data: Any) -> bool:
    """Units, sparse arrays and other kinds have rules of their own, in Dask's chunks too."""
    return (
        type(data._meta if is_lazy(data) else data) is np.ndarray
        and data.dtype.char in _CODES
        and data.dtype.isnative
        and data.size > 0
    )


def leaves_a_divisor(ddof: Any, taps: int) -> bool:
    """If not, stock's variance is infinite or NaN, as its back end has it."""
    return isinstance(ddof, int | np.integer) and bool(0 <= ddof < taps)
