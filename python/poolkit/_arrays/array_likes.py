"""Objects that NumPy converts to arrays, and what such a conversion must not lose."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.dlpack import is_from
from .._base.errors import copying, refusal, summary_of
from . import tracking

_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_NUMBERS = frozenset((bool, int, float, complex))


def is_array_like(value: object) -> bool:
    return any(hasattr(value, protocol) for protocol in _PROTOCOLS)


def convert(op: str, name: str, value: Any) -> NDArray[Any]:
    """The values of an array-like, which may be a view or a copy."""
    with copying(op, name):
        try:
            array = frame_values(value) if _has_nullable_columns(value) else np.asanyarray(value)
        except MemoryError:
            raise
        except Exception as error:  # Each library refuses with errors of its own.
            message = f"cannot be converted to a NumPy array: {summary_of(error)}"
            raise refusal(op, name, message) from error
    check_unmasked(op, name, array)
    return np.asarray(array)


def check_unmasked(op: str, name: str, value: Any) -> None:
    if _has_mask(value):
        raise refusal(op, name, "is a masked array, whose mask would be lost. Fill it first")
    if _holds_na(value):
        raise refusal(op, name, "holds pandas.NA, which an array cannot. Use fillna first")


def check_items(op: str, name: str, items: Any) -> None:
    """Holds the arrays inside nested lists, which NumPy has accepted, to the rules for arrays."""
    if not isinstance(items, list | tuple) or _NUMBERS.issuperset(map(type, items)):
        return
    for item in items:
        if isinstance(item, list | tuple):
            check_items(op, name, item)
        elif not isinstance(item, int | float | complex | np.generic):
            check_unmasked(op, name, item)
            tracking.check_untracked(op, name, item)


def _has_mask(value: Any) -> bool:
    if is_from(value, "dask.array", "Array"):
        value = value._meta  # An empty array of its chunks' type.
    if is_from(value, "xarray", "DataArray"):
        return False  # It holds NaN in place of a mask, and shows its `attrs` as attributes.
    # Other things go by that name: a method in pandas, and a switch in netCDF4.
    return isinstance(getattr(value, "mask", None), np.ndarray | np.bool_)


def _is_nullable(dtype: object) -> bool:
    return getattr(dtype, "na_value", None) is sys.modules["pandas"].NA


def _has_nullable_columns(value: Any) -> bool:
    return is_from(value, "pandas", "DataFrame") and any(map(_is_nullable, value.dtypes))


def frame_values(frame: Any) -> NDArray[Any]:
    """Converted as a whole, nullable columns would give Python objects."""
    return np.stack([np.asarray(column) for _, column in frame.items()], axis=1)


def _holds_na(value: Any) -> bool:
    """NumPy would get NaN for it, and so floats in place of integers."""
    if is_from(value, "pandas", "DataFrame"):
        return _has_nullable_columns(value) and any(_holds_na(part) for _, part in value.items())
    dtype = getattr(value, "dtype", None)
    is_extension = is_from(dtype, "pandas.api.extensions", "ExtensionDtype")
    return is_extension and _is_nullable(dtype) and bool(sys.modules["pandas"].isna(value).any())
