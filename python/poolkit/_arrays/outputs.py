"""Where results go: into the caller's `out`, or into new arrays of the inputs' kind."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._base import dlpack, dtypes
from .._base.errors import refusal
from .._base.operand import Operand
from .._cuda.tensor import CudaView
from . import foreign
from .inputs import view

# The exact answer can take exponential time. Arrays that need more work count as overlapping.
_MAX_OVERLAP_WORK = 10**6


def destination(op: str, value: Any, like: Operand) -> Operand:
    """An `out` argument. If it has the dtype of `like` by name, it must hold the same elements."""
    dtype = dtypes.NAMES.get(value.dtype) if type(value) is np.ndarray else None
    operand = Operand(value, dtype, value) if dtype else view(op, "out", value, writable=True)
    if not dtype and type(operand.array) is CudaView:
        message = f"must be on cpu, as the inputs are, but is on cuda:{operand.array.device}"
        raise refusal(op, "out", message)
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
        message = f"must have DLPack type code {like.code} but has code {operand.code}"
        raise refusal(op, "out", message)
    return operand


def result_like(op: str, model: Operand, array: NDArray[Any]) -> Any:
    """A NumPy array as an array of the model's library."""
    if model.code is None:
        return array
    code = model.code if array.dtype == model.array.dtype else dlpack.CODES[array.dtype.kind]
    return foreign.wrap_like(op, model.source, array, code)


def _share_a_byte(first: NDArray[Any], second: NDArray[Any]) -> bool:
    # NumPy documents any positive bound, but its annotations allow only -1 and 0.
    return bool(np.may_share_memory(first, second, cast("Any", _MAX_OVERLAP_WORK)))


def _overlaps_itself(array: NDArray[Any]) -> bool:
    """Two elements that collide can be shifted together until one is first on the leading axis."""
    while array.ndim and array.size:
        if _share_a_byte(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def check_apart(op: str, out: NDArray[Any], others: Iterable[tuple[str, NDArray[Any]]]) -> None:
    """Refuses an `out` that overlaps itself or one of the named arrays.

    The C++ library checks this too, but cannot when it is given only a copy of `out`.
    """
    if _overlaps_itself(out):
        raise refusal(op, "out", "must not overlap itself")
    for name, other in others:
        if _share_a_byte(out, other):
            raise refusal(op, "out", f"must not overlap {name}")
