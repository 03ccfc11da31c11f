"""Whatever arrays the caller has, as operands that the C++ library can use in place."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _array_likes, _core, _dlpack, _dtypes, _foreign, _tracking
from ._cuda_libraries import is_known
from ._cuda_tensor import CudaView
from ._errors import InvalidArgumentError, copying, refusal
from ._value import Value


class Operand(NamedTuple):
    """A tensor as the binding takes it."""

    array: Any
    """A NumPy array, a `CudaView`, a graph's `Value`, or None where the source is only a shape."""
    dtype: str
    source: Any = None
    """The caller's own object."""
    code: int | None = None
    """The DLPack type code, if the source is another library's tensor."""


# Operand's own constructor is Python code, which shows in the time of a tiny call.
operand_of: Callable[[tuple[Any, str, Any, int | None]], Operand] = partial(tuple.__new__, Operand)

MOVES_BITS = frozenset(
    ("depth_to_space", "space_to_depth", "max_unpool", "max_unpool_grad", "gather")
)
"""The ops that never look at their data's values, so that any dtype and byte order will do."""


def view(op: str, name: str, value: Any, writable: bool) -> Operand:
    """Any array. If it is to be `writable`, the operand is never a copy."""
    code = None
    if not writable and _dlpack.is_from(value, "tensorflow", "Variable"):
        value = value.read_value()  # It has no DLPack of its own, and a tape watches its reads.
    _tracking.check_untracked(op, name, value)
    _array_likes.check_unmasked(op, name, value)
    if isinstance(value, np.ndarray | np.generic):
        if writable and isinstance(value, np.generic):
            raise refusal(op, name, "must be writable but is a NumPy scalar")
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        memory, code = _dlpack_or_conversion(op, name, value, writable)
        if isinstance(memory, CudaView):
            return Operand(memory, _dlpack.name_of(memory.element), value, code)
        array = memory
    elif type(value) is Value:
        raise refusal(op, name, "must be an array but is a value of a graph")
    else:
        array = _buffer_or_conversion(op, name, value, writable)
    dtype = _dtypes.name_of(op, array.dtype)
    if code == _dlpack.BFLOAT_CODE and array.itemsize == 2:
        dtype = "bfloat16"
    elif code not in (None, 1) and array.dtype.kind == "u":
        dtype = f"bytes{array.itemsize}"
    return Operand(array, dtype, value, code)


def _dlpack_or_conversion(
    op: str, name: str, value: Any, writable: bool
) -> tuple[NDArray[Any] | CudaView, int | None]:
    try:
        return _foreign.view(op, name, value, writable)
    except InvalidArgumentError:
        # Arrow's packed bits are no tensor, but convert. A framework's result would change kind.
        if writable or is_known(value) or not _array_likes.is_array_like(value):
            raise
    return _array_likes.convert(op, name, value), None


def _buffer_or_conversion(op: str, name: str, value: Any, writable: bool) -> NDArray[Any]:
    with contextlib.suppress(TypeError, ValueError, BufferError):
        return np.asarray(memoryview(value))
    kind = type(value).__name__
    if not _array_likes.is_array_like(value):
        protocols = "DLPack or the buffer protocol" + ("" if writable else ", or have __array__,")
        raise refusal(op, name, f"must offer {protocols} but is a {kind}")
    if writable:
        complaint = f"must be writable but is a {kind}, whose conversion to NumPy may be a copy"
        raise refusal(op, name, complaint)
    return _array_likes.convert(op, name, value)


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


def read(op: str, name: str, value: Any) -> Operand:
    """An input. It is copied only if it is on the host, and misaligned or byte-swapped numbers."""
    dtype = _dtypes.NAMES.get(value.dtype) if type(value) is np.ndarray else None
    if dtype and is_addressable(value):
        return operand_of((value, dtype, value, None))
    if type(value) is Value:
        return Operand(value, value.dtype, value)
    operand = view(op, name, value, writable=False)
    array = operand.array
    if type(array) is CudaView:
        return operand
    if array.dtype.isnative or (op in MOVES_BITS and name != "indices"):
        return addressable(op, name, operand)
    with copying(op, name):
        return operand._replace(array=array.astype(array.dtype.newbyteorder("=")))


def read_array(op: str, name: str, value: Any) -> Operand:
    """`read`, where elements are needed now, so that a value of a graph is refused."""
    return view(op, name, value, False) if type(value) is Value else read(op, name, value)


def read_or_shape(op: str, value: Any) -> Operand:
    """An `x` whose values are not needed, so that its shape may stand in for it."""
    return Operand(None, "", value) if isinstance(value, tuple | list) else read(op, "x", value)


def input_name(plan: _core.Plan, position: int) -> str:
    """The argument at a position among a run's inputs, where optional indices come last."""
    inputs = plan.inputs
    return inputs[position][0] if position < len(inputs) else "indices"


def shape_of(operand: Operand) -> Any:
    return operand.source if operand.array is None else operand.array.shape
