"""A call of an array function as a node, where it was given a value of a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _core, _nodes
from ._arrays import Operand
from ._errors import refusal
from ._types import Options
from ._value import Value, value_behind

if TYPE_CHECKING:
    from ._graph import Graph

_LISTS = frozenset(
    (
        "window",
        "strides",
        "dilation",
        "base_dilation",
        "window_dilation",
        "output_size",
        "crop_size",
    )
)
_WITHOUT_X = frozenset(
    (
        "avg_pool_grad",
        "adaptive_avg_pool_grad",
        "global_avg_pool_grad",
        "max_unpool_grad",
        "crop_and_resize_grad_image",
    )
)


def _arguments_in(options: Options) -> dict[str, Value]:
    return {key: given for key, given in options.items() if key in _LISTS and type(given) is Value}


def graph_of(shape: object, options: Options, inputs: list[Operand]) -> Graph | None:
    """The graph that a call belongs to, if any."""
    arrays = [operand.array for operand in inputs]
    candidates = [*arrays, value_behind(shape), *_arguments_in(options).values()]
    return next((value.graph for value in candidates if isinstance(value, Value)), None)


def _value_of_shape(graph: Graph, op: str, shape: Any, dtype: str) -> Value:
    if (value := value_behind(shape)) is not None:
        return value
    if isinstance(shape, tuple | list) and any(extent is None for extent in shape):
        complaint = "has an unknown extent, so it must be a value or a value's own shape"
        raise refusal(op, "input_shape", complaint)
    return Value(graph, _nodes.add(graph, graph._native.zeros, op, dtype, shape))


def add_op(
    op: str,
    shape: object,
    dtype: str,
    options: Options,
    inputs: list[Operand],
    out: object,
    check: object,
    name: object,
) -> Value | tuple[Value, ...]:
    graph = graph_of(shape, options, inputs)
    assert graph is not None, "The caller found a value."
    if out is not None:
        raise refusal(op, "out", "must be None in a graph, whose results come from Session.run")
    if op in _WITHOUT_X:
        inputs = [Operand(None, "", shape), *inputs]
    values = [
        _value_of_shape(graph, op, operand.source, dtype)
        if operand.array is None
        else _nodes.value_of(graph, op, operand)
        for operand in inputs
    ]
    arguments = _arguments_in(options)
    fixed = {key: given for key, given in options.items() if key not in arguments}
    natives = [value._native for value in values]
    added = _nodes.add(
        graph, _core.add_op, op, natives, fixed, name=name, arguments=arguments, check=check
    )
    outputs = tuple(Value(graph, native) for native in added)
    return outputs[0] if len(outputs) == 1 else outputs
