"""A node of the model, as a user's translator sees it. It must import without `onnx`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .. import Graph, Value
from ._tensor import Array


@dataclass(frozen=True, kw_only=True)
class CustomNode:
    """What a function in `load`'s `custom` is given.

    Attributes:
        graph: The graph to add nodes to.
        inputs: None for one that is omitted.
        attributes: Those that the model states.
        output_count: How many outputs the node lists.
        opset: The model's version of the op's domain, if it states one.
    """

    graph: Graph
    inputs: list[Value | None]
    attributes: dict[str, Any]
    output_count: int
    opset: int | None
    _constant: Callable[[int], Array | None] = field(repr=False)

    def constant(self, position: int) -> Array | None:
        """A copy of an input's elements, or None if it is omitted or depends on a feed."""
        array = self._constant(position)
        return None if array is None else array.copy()
