"""Tensors in the form that the binding takes, and the roles that ops give them."""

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

PLAIN = (int, float, list, tuple, range)
"""What indices and boxes may be besides arrays."""


class Input(NamedTuple):
    name: str
    role: str


INPUTS = {
    op: [Input(entry.name, entry.role) for entry in row.inputs] for op, row in _core.ops.items()
}
"""Each op's inputs from the op table, in a form that is faster to read."""

POSITIONS = frozenset(
    name for inputs in INPUTS.values() for name, role in inputs if role in ("indices", "boxes")
)
"""The names of the inputs that are not data, so that a problem's dtype does not apply to them."""
