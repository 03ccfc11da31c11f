"""poolkit's names for element types."""

from typing import Any, NoReturn

import numpy as np

from .. import _core
from .errors import UnsupportedError, refusal, shown

NAMES: dict[np.dtype[Any], str] = {
    np.dtype(name): name
    for name in (
        *("float16", "float32", "float64", "complex64", "complex128", "bool"),
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    )
}


def default_for(op: str) -> str:
    """The dtype of a problem that states none."""
    return "bool" if _core.ops[op].bool_only else "float32"


def name_of(op: str, dtype: np.dtype[Any]) -> str:
    """The name of a NumPy dtype. A type that poolkit can only move is named by its size."""
    if name := NAMES.get(dtype):
        return name
    if dtype.hasobject or dtype.itemsize not in (1, 2, 4, 8, 16):
        message = f"must be plain data of 1, 2, 4, 8 or 16 bytes but is {dtype}"
        raise refusal(op, "dtype", message, UnsupportedError)
    if dtype.name == "bfloat16":
        if dtype.isnative:
            # It comes from ml_dtypes, which is not imported here, so it is learnt at first sight.
            _core.add_dtype(dtype, "bfloat16")
        return "bfloat16"
    return NAMES.get(dtype.newbyteorder("="), f"bytes{dtype.itemsize}")


def numpy_dtype(name: str) -> np.dtype[Any]:
    """For any name but bfloat16. A type that is known only by its size is raw bytes."""
    return np.dtype(name.replace("bytes", "V"))


def name_from(op: str, dtype: Any) -> str:
    """The name for whatever a user passes as a dtype: a name, or an array library's own."""
    if isinstance(dtype, str):
        return dtype
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
        return name if name == "bfloat16" or name in NAMES.values() else f"bytes{dtype.itemsize}"
    try:
        if dtype is not None:  # NumPy would take None for float64.
            return name_of(op, np.dtype(getattr(dtype, "as_numpy_dtype", dtype)))  # TensorFlow's.
    except (TypeError, ValueError, KeyError):
        pass
    _refuse(op, dtype)


def full_name_from(op: str, dtype: Any) -> str:
    """`name_from`, checked and with "float32" for "f32", so that it can be compared."""
    return _core.dtype_name(name_from(op, dtype)) or _refuse(op, dtype)


def _refuse(op: str, dtype: Any) -> NoReturn:
    raise refusal(op, "dtype", f"must be a type such as float32 but is {shown(dtype)}")
