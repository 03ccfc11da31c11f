"""Python's own numbers and nested lists as operands."""

import math
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from .._base import dtypes
from .._base.dtypes import numpy_dtype
from .._base.errors import copying, refusal, shown
from .._base.operand import PLAIN, Operand
from .._base.symbolic import Symbolic
from .._base.types import Scalar
from .array_likes import check_items
from .inputs import read

_BFLOAT16_DIGITS = 8
_BFLOAT16_LOWEST_EXPONENT = -125  # Of a normal number, as frexp counts.


def is_python_scalar(value: object) -> TypeGuard[Scalar]:
    """Some of NumPy's scalars derive from Python's, but they have a dtype of their own."""
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def common_dtype(*values: Scalar) -> str:
    """The dtype for scalars that meet no array."""
    if any(isinstance(value, complex) for value in values):
        return "complex128"
    if any(isinstance(value, float) for value in values):
        return "float64"
    if all(isinstance(value, bool) for value in values):
        return "bool"
    return "uint64" if any(value.real >= 2**63 for value in values) else "int64"


def _round_to_bfloat16(value: float) -> float:
    """To nearest even, in one step. Going through float32 would round twice."""
    if not math.isfinite(value):
        return value
    shift = _BFLOAT16_DIGITS - max(math.frexp(value)[1], _BFLOAT16_LOWEST_EXPONENT)
    return math.copysign(math.ldexp(round(math.ldexp(value, shift)), -shift), value)


def _as_floating(value: Scalar, dtype: str) -> NDArray[Any] | None:
    is_bfloat16 = dtype == "bfloat16"
    try:
        exact = complex(value)
        number = _round_to_bfloat16(exact.real) if is_bfloat16 else exact.real
    except OverflowError:
        return None
    with np.errstate(all="ignore"):
        array = np.array(exact if "complex" in dtype else number, "f4" if is_bfloat16 else dtype)
    held = complex(array.item())
    for before, after in ((exact.real, held.real), (exact.imag, held.imag)):
        if math.isinf(before) != math.isinf(after) or (before == 0) != (after == 0):
            return None
    return np.array(array.view(np.uint32).item() >> 16, np.uint16) if is_bfloat16 else array


def _as_integer(value: Scalar, dtype: str) -> NDArray[Any] | None:
    lowest, highest = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    fits = value.imag == 0 and lowest <= value.real <= highest and value.real % 1 == 0
    return np.array(int(value.real), dtype) if fits else None


def read_scalar(op: str, name: str, value: Scalar, dtype: str) -> Operand:
    """`value` in the named dtype. A floating type may round it, but not to zero or infinity."""
    array: NDArray[Any] | None
    if dtype.startswith("bytes"):
        array = np.zeros((), numpy_dtype(dtype))  # Planning refuses this dtype.
    elif dtype == "bool" or "int" in dtype:
        array = _as_integer(value, dtype)
    else:
        array = _as_floating(value, dtype)
    if array is None:
        raise refusal(op, name, f"must be a value that {dtype} can hold but is {shown(value)}")
    return Operand(array, dtype, value)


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
    if dtype is not None and dtype in dtypes.NAMES.values() and is_python_scalar(value):
        return Operand(read_scalar(op, name, value, dtype).array, dtype)
    with copying(op, name):
        try:
            array = np.asarray(value)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            message = f"must be an array, or numbers in regular lists, but is {shown(value)}"
            raise refusal(op, name, message) from None
        check_items(op, name, value)
        if dtype is None:
            dtype = dtypes.NAMES.get(array.dtype, "int64")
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


def _array_of(op: str, name: str, value: Any, dtype: str, kinds: str) -> NDArray[Any] | None:
    """None if `value` is ragged, or holds anything but numbers of those kinds that fit `dtype`."""
    with copying(op, name):
        try:
            array = np.asarray(value)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            return None
        check_items(op, name, value)
        if array.size and array.dtype.kind not in kinds:
            return None
        if dtype == "int64" and array.dtype.kind == "u" and int(array.max(initial=0)) >= 2**63:
            return None
        return array.astype(dtype, copy=False)


def read_indices(op: str, name: str, value: Any) -> Operand:
    """An array as it is, or an int or nested lists of them as int64."""
    if not isinstance(value, PLAIN):
        return read(op, name, value)
    array = _array_of(op, name, value, "int64", "iu")
    if array is None:
        message = f"must be an array, or 64-bit integers in regular lists, but is {shown(value)}"
        raise refusal(op, name, message)
    return Operand(array, "int64", value)


def read_boxes(op: str, value: Any) -> Operand:
    """An array as it is, or a list of boxes as float64."""
    if not isinstance(value, PLAIN):
        return read(op, "boxes", value)
    array = _array_of(op, "boxes", value, "float64", "iuf")
    if array is None:
        message = f"must be an array, or a list of four numbers for each, but is {shown(value)}"
        raise refusal(op, "boxes", message)
    return Operand(array.reshape(0, 4) if array.shape == (0,) else array, "float64", value)


def read_box_indices(op: str, value: Any, boxes: Operand) -> Operand:
    """As `read_indices`, but one int is the sample of every box."""
    indices = read_indices(op, "box_indices", value)
    # A graph takes one index for all, since it may not know how many boxes there are.
    if not isinstance(value, int | np.integer) or isinstance(boxes.array, Symbolic):
        return indices
    return indices._replace(array=np.broadcast_to(indices.array, boxes.array.shape[:1]))
