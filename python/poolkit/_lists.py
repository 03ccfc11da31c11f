"""Indices and boxes, which unlike data may also be plain Python ints and lists."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Operand, read
from ._errors import refusal, shown

_PLAIN = (int, float, list, tuple, range)


def _array_of(value: Any) -> NDArray[Any]:
    """Of objects, if `value` is ragged or holds what NumPy cannot take."""
    try:
        return np.asarray(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return np.array(None)


def read_indices(op: str, name: str, value: Any) -> Operand:
    """An array as it is, or an int or nested lists of them as int64."""
    if not isinstance(value, _PLAIN):
        return read(op, name, value)
    array = _array_of(value)
    if array.size and (array.dtype.kind not in "iu" or int(array.max()) >= 2**63):
        complaint = f"must be an array, or 64-bit integers in regular lists, but is {shown(value)}"
        raise refusal(op, name, complaint)
    return Operand(array.astype(np.int64, copy=False), "int64", value)


def read_boxes(op: str, value: Any) -> Operand:
    """An array as it is, or a list of boxes as float64."""
    if not isinstance(value, _PLAIN):
        return read(op, "boxes", value)
    array = _array_of(value)
    if array.dtype.kind not in "iuf":
        complaint = f"must be an array, or a list of four numbers for each, but is {shown(value)}"
        raise refusal(op, "boxes", complaint)
    array = array.astype(np.float64, copy=False)
    return Operand(array.reshape(0, 4) if array.shape == (0,) else array, "float64", value)


def read_box_indices(op: str, value: Any, boxes: Operand) -> Operand:
    """As `read_indices`, but one int is the sample of every box."""
    indices = read_indices(op, "box_indices", value)
    if not isinstance(value, int | np.integer):
        return indices
    return indices._replace(array=np.broadcast_to(indices.array, boxes.array.shape[:1]))
