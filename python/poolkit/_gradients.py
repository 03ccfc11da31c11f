"""Backward graphs."""

from collections.abc import Sequence
from typing import Any, overload

from . import _core, _nodes
from ._errors import refusal, shown
from ._value import Value

_OP = "gradients"


def _values_in(argument: str, given: object) -> list[Value]:
    values = _nodes.listed(_OP, argument, given)
    for value in values:
        if not isinstance(value, Value):
            raise refusal(_OP, argument, f"must come from a graph but hold {shown(value)}")
    return values


@overload
def gradients(ys: Value | Sequence[Value], xs: Value, seeds: Any = None) -> Value: ...
@overload
def gradients(
    ys: Value | Sequence[Value], xs: Sequence[Value], seeds: Any = None
) -> list[Value]: ...
def gradients(ys: Value | Sequence[Value], xs: Value | Sequence[Value], seeds: Any = None) -> Any:
    """Adds the nodes for the gradient of the sum of all elements of `ys`.

    Args:
        ys: A floating value, or a list of them.
        xs: Likewise. One that no y depends on gets zeros.
        seeds: The weights of the elements of `ys`: a value or an array of its shape and dtype, or
            for a list of `ys` a list of those.

    Returns:
        A value for one x, or a list for a list.

    Example:
        >>> import poolkit
        >>> g = poolkit.Graph()
        >>> x = g.placeholder("float32", [None])
        >>> dx = poolkit.gradients(poolkit.max_pool(x, 2, layout="W"), x)
        >>> poolkit.Session(g).run(dx, {x: [1, 5, 4, 2]}).tolist()
        [0.0, 1.0, 1.0, 0.0]
    """
    outputs, inputs = _values_in("ys", ys), _values_in("xs", xs)
    graph = _nodes.graph_among(_OP, "ys", outputs)
    weights = []
    if seeds is not None:
        given = [seeds] if isinstance(ys, Value) else _nodes.listed(_OP, "seeds", seeds)
        if len(given) != len(outputs):
            complaint = f"must be one for each of the {len(outputs)} ys but are {len(given)}"
            raise refusal(_OP, "seeds", complaint)
        weights = [
            _nodes.read_value(graph, _OP, "seeds", seed, y.dtype)
            for seed, y in zip(given, outputs, strict=True)
        ]
    natives = ([value._native for value in part] for part in (outputs, inputs, weights))
    results = [Value(graph, native) for native in _core.gradients(*natives)]
    return results[0] if isinstance(xs, Value) else results
