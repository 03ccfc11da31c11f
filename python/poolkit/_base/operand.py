"""A tensor in the form that the binding takes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from .. import _core


class Operand(NamedTuple):
    """An input or output of an op."""

    array: Any
    """A NumPy array, a `CudaView`, a graph's `Value`, or None where the source is only a shape."""
    dtype: str
    source: Any = None
    """The caller's own object."""
    code: int | None = None
    """The DLPack type code, if the source is another library's tensor."""


# Operand's own constructor is Python code, which shows in the time of a tiny call.
operand_of: Callable[[tuple[Any, str, Any, int | None]], Operand] = partial(tuple.__new__, Operand)

POSITIONS = ("boxes", "box_indices", "indices")
"""The inputs that are not data, so that a problem's dtype does not apply to them."""
PLAIN = (int, float, list, tuple, range)
"""What they may be besides arrays."""


def input_name(plan: _core.Plan, position: int) -> str:
    """The argument at a position among a run's inputs, where optional indices come last."""
    inputs = plan.inputs
    return inputs[position][0] if position < len(inputs) else "indices"


def shape_of(operand: Operand) -> Any:
    return operand.source if operand.array is None else operand.array.shape
