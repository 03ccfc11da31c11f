"""Plain numbers and nested lists as operands, by the rules for scalars."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes
from ._array_likes import check_items
from ._arrays import Operand
from ._errors import copying, refusal, shown
from ._scalars import is_python_scalar, read_scalar


def is_plain(value: object) -> bool:
    """Whether `value` is made of Python's own types, and so has no dtype."""
    return isinstance(value, list | tuple | range) or is_python_scalar(value)


def _all_at_once(array: NDArray[Any], dtype: str) -> NDArray[Any] | None:
    """The usual conversions, if they suit every element."""
    if array.dtype.name == dtype and dtype != "bfloat16":
        return array.astype(dtype, copy=False)
    if "int" in dtype and array.dtype.kind in "biu":
        limits = np.iinfo(dtype)
        fits = limits.min <= int(array.min(initial=0)) and int(array.max(initial=0)) <= limits.max
        return array.astype(dtype) if fits else None
    if dtype.startswith("float") and array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            result = array.astype(dtype)
        spoiled = (np.isinf(result) != np.isinf(array)) | ((result == 0) != (array == 0))
        return None if spoiled.any() else result
    return None


def _one_by_one(op: str, name: str, value: Any, dtype: str) -> NDArray[Any]:
    """As Python's objects, since NumPy may round a list's integers to give them one type."""
    items = np.array(value, object)
    result = np.empty(items.size, read_scalar(op, name, 0, dtype).array.dtype)
    for position, item in enumerate(items.flat):
        number = item.item() if isinstance(item, np.generic | np.ndarray) else item
        if not is_python_scalar(number):
            raise refusal(op, name, f"must hold only numbers but holds {shown(item)}")
        result[position] = read_scalar(op, name, number, dtype).array
    return result.reshape(items.shape)


def read_numbers(op: str, name: str, value: Any, dtype: str | None) -> Operand:
    """`value` in the named dtype, or else in the one that NumPy would choose."""
    if dtype is not None and dtype in _dtypes.NAMES.values() and is_python_scalar(value):
        return Operand(read_scalar(op, name, value, dtype).array, dtype)
    with copying(op, name):
        try:
            array = np.asarray(value)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            complaint = f"must be an array, or numbers in regular lists, but is {shown(value)}"
            raise refusal(op, name, complaint) from None
        check_items(op, name, value)
        if dtype is None:
            dtype = _dtypes.NAMES.get(array.dtype, "int64")
        if dtype.startswith("bytes"):
            raise refusal(op, name, f"must be an array of dtype {dtype} but is {shown(value)}")
        result = _all_at_once(array, dtype)
        return Operand(_one_by_one(op, name, value, dtype) if result is None else result, dtype)


def read_like(op: str, name: str, value: Any, dtype: str, shape: tuple[Any, ...]) -> Operand:
    """`read_numbers`, but an empty list has no rows of `shape`, whatever its rank."""
    operand = read_numbers(op, name, value, dtype)
    if operand.array.shape != (0,):
        return operand
    return operand._replace(array=operand.array.reshape(0, *(extent or 0 for extent in shape[1:])))
