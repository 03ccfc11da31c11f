"""Whatever arrays the caller has, as operands that the C++ library can use in place."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import dlpack, dtypes
from .._base.errors import InvalidArgumentError, copying, refusal
from .._base.operand import Operand, operand_of
from .._base.symbolic import Symbolic
from .._cuda.libraries import is_known
from .._cuda.tensor import CudaView
from . import array_likes, foreign, tracking


def view(op: str, name: str, value: Any, writable: bool) -> Operand:
    """Any array. If it is to be `writable`, the operand is never a copy."""
    code = None
    if not writable and dlpack.is_from(value, "tensorflow", "Variable"):
        value = value.read_value()  # It has no DLPack of its own, and a tape watches its reads.
    tracking.check_untracked(op, name, value)
    array_likes.check_unmasked(op, name, value)
    if isinstance(value, np.ndarray | np.generic):
        if writable and isinstance(value, np.generic):
            raise refusal(op, name, "must be writable but is a NumPy scalar")
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        memory, code = _dlpack_or_conversion(op, name, value, writable)
        if isinstance(memory, CudaView):
            return Operand(memory, dlpack.name_of(memory.element), value, code)
        array = memory
    elif isinstance(value, Symbolic):
        raise refusal(op, name, "must be an array but is a value of a graph")
    else:
        array = _buffer_or_conversion(op, name, value, writable)
    dtype = dtypes.name_of(op, array.dtype)
    if code == dlpack.BFLOAT_CODE and array.itemsize == 2:
        dtype = "bfloat16"
    elif code not in (None, 1) and array.dtype.kind == "u":
        dtype = f"bytes{array.itemsize}"
    return Operand(array, dtype, value, code)


def _dlpack_or_conversion(
    op: str, name: str, value: Any, writable: bool
) -> tuple[NDArray[Any] | CudaView, int | None]:
    try:
        return foreign.view(op, name, value, writable)
    except InvalidArgumentError:
        # Arrow's packed bits are no tensor, but convert. A framework's result would change kind.
        if writable or is_known(value) or not array_likes.is_array_like(value):
            raise
    return array_likes.convert(op, name, value), None


def _buffer_or_conversion(op: str, name: str, value: Any, writable: bool) -> NDArray[Any]:
    with contextlib.suppress(TypeError, ValueError, BufferError):
        return np.asarray(memoryview(value))
    kind = type(value).__name__
    if not array_likes.is_array_like(value):
        protocols = "DLPack or the buffer protocol" + ("" if writable else ", or have __array__,")
        raise refusal(op, name, f"must offer {protocols} but is a {kind}")
    if writable:
        message = f"must be writable but is a {kind}, whose conversion to NumPy may be a copy"
        raise refusal(op, name, message)
    return array_likes.convert(op, name, value)


def is_addressable(array: NDArray[Any]) -> bool:
    """Whether an array's elements are aligned, and whole elements apart."""
    flags = array.flags
    return flags.aligned and (
        flags.c_contiguous or not any(s % array.itemsize for s in array.strides)
    )


def addressable(op: str, name: str, operand: Operand) -> Operand:
    """`operand` itself if the library can address its elements, or else a copy."""
    if is_addressable(operand.array):
        return operand
    with copying(op, name):
        return operand._replace(array=operand.array.copy("K"))


def read(op: str, name: str, value: Any, keep_byte_order: bool = False) -> Operand:
    """An input. It is copied only if it is on the host, and misaligned or byte-swapped numbers."""
    dtype = dtypes.NAMES.get(value.dtype) if type(value) is np.ndarray else None
    if dtype and is_addressable(value):
        return operand_of((value, dtype, value, None))
    if isinstance(value, Symbolic):
        return Operand(value, value.dtype, value)
    operand = view(op, name, value, writable=False)
    array = operand.array
    if type(array) is CudaView:
        return operand
    if array.dtype.isnative or keep_byte_order:
        return addressable(op, name, operand)
    with copying(op, name):
        return operand._replace(array=array.astype(array.dtype.newbyteorder("=")))


def read_array(op: str, name: str, value: Any) -> Operand:
    """`read`, where elements are needed now, so that a value of a graph is refused."""
    return view(op, name, value, False) if isinstance(value, Symbolic) else read(op, name, value)
