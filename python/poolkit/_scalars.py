"""Python scalars as operands of a given dtype."""

import math
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from ._arrays import Operand
from ._dtypes import numpy_dtype
from ._errors import refusal, shown
from ._types import Scalar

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
