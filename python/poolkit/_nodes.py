"""What all ways of adding a node share: finding the graph, making constants, and naming."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from . import _core, _scopes
from ._arrays import Operand, read
from ._errors import PoolkitError, blame, copying, refusal, shown
from ._numbers import is_plain, read_numbers
from ._value import Value

if TYPE_CHECKING:
    from ._graph import Graph

Added = TypeVar("Added")


class NodeOptions(NamedTuple):
    """As the binding takes them."""

    name: object
    scope: str
    arguments: dict[str, _core.Value]
    """The lists among the op's options that values give."""
    check: object


def add(
    graph: Graph,
    builder: Callable[..., Added],
    *inputs: object,
    name: object = None,
    arguments: Mapping[str, Value] | None = None,
    check: object = True,
) -> Added:
    """Calls a function of the binding that adds a node."""
    scope = _scopes.current(graph)
    natives = {key: value._native for key, value in (arguments or {}).items()}
    try:
        return builder(*inputs, NodeOptions(name, scope, natives, check))
    except PoolkitError as error:
        # An argument of the wrong type is refused before the library hears of the node.
        if error.node is None and isinstance(name, str) and name:
            blame(error, f"{scope}/{name}" if scope else name)
        raise


def graph_among(op: str, argument: str, candidates: Iterable[object]) -> Graph:
    """The graph of the first value. The library refuses the values of any other."""
    candidates = list(candidates)
    for candidate in candidates:
        if isinstance(candidate, Value):
            return candidate.graph
    given = f"is {shown(candidates[0])}" if candidates else "is empty"
    raise refusal(op, argument, f"must come from a graph but {given}")


def value_of(graph: Graph, op: str, operand: Operand, name: object = None) -> Value:
    """The operand's value, or a constant with a copy of its array."""
    array = operand.array
    if isinstance(array, Value):
        return array
    if not isinstance(array, tuple) and not array.dtype.isnative:
        with copying(op, "a constant"):
            operand = operand._replace(array=array.astype(array.dtype.newbyteorder("=")))
    try:
        return Value(graph, add(graph, graph._native.constant, [operand], name=name))
    except PoolkitError as error:
        if error.op != op:  # The caller asked for an op, and not for the constant that it needs.
            error.args, error.op = (f"{op}: {error}",), op
        raise


def read_value(graph: Graph, op: str, argument: str, given: Any, dtype: str | None = None) -> Value:
    """A value as it is, or a constant. Only plain numbers and lists are converted to `dtype`."""
    operand = (
        read_numbers(op, argument, given, dtype) if is_plain(given) else read(op, argument, given)
    )
    return value_of(graph, op, operand)


def listed(op: str, argument: str, given: object) -> list[Any]:
    """The items of a list or tuple, or one value alone."""
    if isinstance(given, Value):
        return [given]
    if isinstance(given, list | tuple):
        return list(given)
    raise refusal(op, argument, f"must be a value or a list of them but is {shown(given)}")
