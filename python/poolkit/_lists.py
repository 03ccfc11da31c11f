"""Indices and boxes, which unlike data may also be plain Python ints and lists."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._array_likes import check_items
from ._arrays import Operand, read
from ._errors import copying, refusal, shown
from ._value import Value

POSITIONS = ("boxes", "box_indices", "indices")
"""The inputs that are not data, so that a problem's dtype does not apply to them."""
PLAIN = (int, float, list, tuple, range)
"""What they may be besides arrays."""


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
        complaint = f"must be an array, or 64-bit integers in regular lists, but is {shown(value)}"
        raise refusal(op, name, complaint)
    return Operand(array, "int64", value)


def read_boxes(op: str, value: Any) -> Operand:
    """An array as it is, or a list of boxes as float64."""
    if not isinstance(value, PLAIN):
        return read(op, "boxes", value)
    array = _array_of(op, "boxes", value, "float64", "iuf")
    if array is None:
        complaint = f"must be an array, or a list of four numbers for each, but is {shown(value)}"
        raise refusal(op, "boxes", complaint)
    return Operand(array.reshape(0, 4) if array.shape == (0,) else array, "float64", value)


def read_box_indices(op: str, value: Any, boxes: Operand) -> Operand:
    """As `read_indices`, but one int is the sample of every box."""
    indices = read_indices(op, "box_indices", value)
    # A graph takes one index for all, since it may not know how many boxes there are.
    if not isinstance(value, int | np.integer) or type(boxes.array) is Value:
        return indices
    return indices._replace(array=np.broadcast_to(indices.array, boxes.array.shape[:1]))
