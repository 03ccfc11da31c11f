"""The translators that users bring."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import Value
from .._base.errors import InvalidArgumentError, refusal, shown
from ._custom_node import CustomNode
from ._errors import OP
from ._model import op_name
from ._node import Node

Translator = Callable[[CustomNode], Value | Sequence[Value]]


def check(custom: object) -> None:
    if not isinstance(custom, Mapping) or not all(
        isinstance(key, str) and callable(function) for key, function in custom.items()
    ):
        raise refusal(OP, "custom", f"must map op types to functions but is {shown(custom)}")


def find(custom: Mapping[str, Translator], proto: Any) -> Translator | None:
    return custom.get(op_name(proto))


def translate(translator: Translator, node: Node, opset: int | None) -> list[Value]:
    """One value for each output, up to the last that is used or further."""
    given = CustomNode(
        graph=node.graph,
        inputs=[None if tensor is None else tensor.value() for tensor in node.inputs],
        attributes=node.attributes,
        output_count=len(node.used),
        opset=opset,
        _constant=lambda position: (
            None if (tensor := node.tensor(position)) is None else tensor.array()
        ),
    )
    result = translator(given)
    values = list(result) if isinstance(result, list | tuple) else [result]
    checked = [value for value in values if isinstance(value, Value) and value.graph is node.graph]
    if len(checked) < len(values):
        message = f"its custom function must return values of the graph but gave {shown(result)}"
        raise InvalidArgumentError(message)
    if len(checked) > len(node.used) or any(node.used[len(checked) :]):
        counts = f"{len(node.used)} but its custom function gave {len(checked)}"
        raise InvalidArgumentError(f"the number of outputs is {counts}")
    return checked
