"""Whatever arrays the caller has, as operands that the C++ library can use in place."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _dlpack, _dtypes, _foreign
from ._cuda_tensor import CudaView
from ._errors import copying, refusal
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
