"""All that code for arrays knows about graphs: some arguments are symbolic, and record a call."""

from typing import Any

from .. import _core
from .operand import Operand


class Symbolic:
    """A tensor with a dtype and a shape but no elements. `Value` is the only subclass."""

    __slots__ = ()

    @property
    def dtype(self) -> str:
        raise NotImplementedError

    @property
    def shape(self) -> "SymbolicShape":
        raise NotImplementedError

    def _record(
        self, op: str, operands: list[Operand], options: dict[str, Any], check: object, name: object
    ) -> Any:
        """Adds a node for a call that has this value among its arguments. Returns its outputs."""
        raise NotImplementedError


class SymbolicShape(tuple[Any, ...]):
    """A shape that remembers its value, through which an op finds the unknown extents."""

    value: Symbolic

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def value_behind(shape: object) -> Any:
    """The symbolic value that a shape argument depends on, or None if all its extents are known."""
    if isinstance(shape, Symbolic):
        return shape
    return shape.value if isinstance(shape, SymbolicShape) and None in shape else None


def symbolic_options(op: str, options: dict[str, Any]) -> dict[str, Any]:
    """The per-axis options that are given by symbolic values."""
    return {
        key: given
        for key, given in options.items()
        if isinstance(given, Symbolic) and key in _core.ops[op].per_axis_options
    }
