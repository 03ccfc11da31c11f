"""Whatever arrays the caller has, as operands that the C++ library can use in place."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _dlpack, _dtypes, _foreign
from ._cuda_tensor import CudaView
from ._errors import copying, refusal
from ._value import Value

_ALIGNMENT = 64
# Up to here, aligning a result takes longer than it saves.
_SMALL_BYTES = 4096

SHORTCUTS = _core.Shortcuts(_SMALL_BYTES)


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
_operand_of: Callable[[tuple[Any, str, Any, int | None]], Operand] = partial(tuple.__new__, Operand)

MOVES_BITS = frozenset(
    ("depth_to_space", "space_to_depth", "max_unpool", "max_unpool_grad", "gather")
)
"""The ops that never look at their data's values, so that any dtype and byte order will do."""


def _view(op: str, name: str, value: Any, writable: bool) -> Operand:
    code = None
    if isinstance(value, np.ndarray | np.generic):
        if hasattr(value, "mask"):
            raise refusal(op, name, "is a masked array, whose mask would be lost. Fill it first")
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        memory, code = _foreign.view(op, name, value, writable)
        if isinstance(memory, CudaView):
            return Operand(memory, _dlpack.name_of(memory.element), value, code)
        array = memory
    elif type(value) is Value:
        raise refusal(op, name, "must be an array but is a value of a graph")
    else:
        try:
            array = np.asarray(memoryview(value))
        except (TypeError, ValueError, BufferError):
            complaint = f"must offer DLPack or the buffer protocol but is a {type(value).__name__}"
            raise refusal(op, name, complaint) from None
    dtype = _dtypes.name_of(op, array.dtype)
    if code == _dlpack.BFLOAT_CODE and array.itemsize == 2:
        dtype = "bfloat16"
    elif code not in (None, 1) and array.dtype.kind == "u":
        dtype = f"bytes{array.itemsize}"
    return Operand(array, dtype, value, code)


def _is_addressable(array: NDArray[Any]) -> bool:
    """Whether an array's elements are aligned, and whole elements apart."""
    flags = array.flags
    return flags.aligned and (
        flags.c_contiguous or not any(s % array.itemsize for s in array.strides)
    )


def addressable(op: str, name: str, operand: Operand) -> Operand:
    """`operand` itself if the library can address its elements, or else a copy."""
    if _is_addressable(operand.array):
        return operand
    with copying(op, name):
        return operand._replace(array=operand.array.copy("K"))


def read(op: str, name: str, value: Any) -> Operand:
    """An input. It is copied only if it is on the host, and misaligned or byte-swapped numbers."""
    dtype = _dtypes.NAMES.get(value.dtype) if type(value) is np.ndarray else None
    if dtype and _is_addressable(value):
        return _operand_of((value, dtype, value, None))
    if type(value) is Value:
        return Operand(value, value.dtype, value)
    operand = _view(op, name, value, writable=False)
    array = operand.array
    if type(array) is CudaView:
        return operand
    if array.dtype.isnative or (op in MOVES_BITS and name != "indices"):
        return addressable(op, name, operand)
    with copying(op, name):
        return operand._replace(array=array.astype(array.dtype.newbyteorder("=")))


def read_array(op: str, name: str, value: Any) -> Operand:
    """`read`, where elements are needed now, so that a value of a graph is refused."""
    return _view(op, name, value, False) if type(value) is Value else read(op, name, value)


def read_or_shape(op: str, value: Any) -> Operand:
    """An `x` whose values are not needed, so that its shape may stand in for it."""
    return Operand(None, "", value) if isinstance(value, tuple | list) else read(op, "x", value)


def shape_of(operand: Operand) -> Any:
    return operand.source if operand.array is None else operand.array.shape


def destination(op: str, value: Any, like: Operand) -> Operand:
    """An `out` argument. If it has the dtype of `like` by name, it must hold the same elements."""
    dtype = _dtypes.NAMES.get(value.dtype) if type(value) is np.ndarray else None
    operand = Operand(value, dtype, value) if dtype else _view(op, "out", value, writable=True)
    if not dtype and type(operand.array) is CudaView:
        complaint = f"must be on cpu, as the inputs are, but is on cuda:{operand.array.device}"
        raise refusal(op, "out", complaint)
    if not operand.array.flags.writeable:
        raise refusal(op, "out", "must be writable")
    # Any other difference in type shows in the name, which the library checks.
    mine, is_alike = operand.array.dtype, operand.dtype == like.dtype
    theirs = like.array.dtype if is_alike else mine.newbyteorder("=")
    is_opaque = is_alike and like.dtype.startswith("bytes")
    if mine.isnative != theirs.isnative or (
        is_opaque and (mine != theirs or operand.code != like.code)
    ):
        raise refusal(op, "out", f"must have dtype {theirs} but has dtype {mine}")
    return operand


def destination_on_cuda(op: str, value: Any, like: Operand) -> Operand:
    """`destination` for an op on CUDA. The library refuses one on another device."""
    operand = _view(op, "out", value, writable=True)
    array = operand.array
    if not (array.writable if type(array) is CudaView else array.flags.writeable):
        raise refusal(op, "out", "must be writable")
    if operand.dtype == like.dtype and operand.code not in (None, like.code):
        complaint = f"must have DLPack type code {like.code} but has code {operand.code}"
        raise refusal(op, "out", complaint)
    return operand


def allocate(
    op: str, shape: tuple[int, ...], steps: tuple[int, ...] | None, like: Operand
) -> Operand:
    """A new array of elements like those of `like`, with these strides or else row-major."""
    dtype = like.array.dtype
    size = math.prod(shape) * dtype.itemsize
    strides = [step * dtype.itemsize for step in steps] if steps and size else None
    try:
        if size <= _SMALL_BYTES and like.code is None:
            array = np.ndarray(shape, dtype, None, 0, strides)
        else:
            memory = np.empty(size + _ALIGNMENT, np.uint8)
            offset = -memory.__array_interface__["data"][0] % _ALIGNMENT
            array = np.ndarray(shape, dtype, memory, offset, strides)
    except (MemoryError, ValueError):
        raise MemoryError(f"{op}: out of memory for a result of shape {list(shape)}") from None
    return _operand_of((array, like.dtype, like.source, like.code))


def result_of(op: str, operand: Operand) -> Any:
    """An allocated operand as an array of its source's kind."""
    if operand.code is None:
        return operand.array
    return _foreign.wrap_like(op, operand.source, operand.array, operand.code)


def retyped(model: Operand, dtype: str) -> Operand:
    """Stands for elements of one of NumPy's types, in an array of the model's kind."""
    array = np.empty(0, dtype)
    code = None if model.code is None else _dlpack.CODES[array.dtype.kind]
    return Operand(array, dtype, model.source, code)
