"""Where results go: into the caller's `out`, or into new arrays of the inputs' kind."""

import math
from typing import Any

import numpy as np

from . import _core, _dlpack, _dtypes, _foreign
from ._arrays import Operand, operand_of, view
from ._cuda_tensor import CudaView
from ._errors import refusal

_ALIGNMENT = 64
# Up to here, aligning a result takes longer than it saves.
_SMALL_BYTES = 4096

SHORTCUTS = _core.Shortcuts(_SMALL_BYTES)


def destination(op: str, value: Any, like: Operand) -> Operand:
    """An `out` argument. If it has the dtype of `like` by name, it must hold the same elements."""
    dtype = _dtypes.NAMES.get(value.dtype) if type(value) is np.ndarray else None
    operand = Operand(value, dtype, value) if dtype else view(op, "out", value, writable=True)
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
    operand = view(op, "out", value, writable=True)
    array = operand.array
    if type(array) is not CudaView and not array.flags.writeable:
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
    return operand_of((array, like.dtype, like.source, like.code))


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
