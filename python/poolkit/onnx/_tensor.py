"""A tensor of the model, and what is known of it while importing."""

from typing import Any

from numpy.typing import NDArray

from .. import Graph, Session, Value

Array = NDArray[Any]


class UnavailableError(Exception):
    """A translator needs a tensor that an unsupported part of the model would have made."""


class Tensor:
    """A value of the graph, or an array that joins the graph when a node needs it as a value.

    With neither, it is unavailable.

    Attributes:
        fixed: It depends on no feed.
        never_negative: Whatever the feeds, as with coordinates and extents.
        refusal: Why no node can take it, if that is so.
        origin: What its translator has noted for those of later nodes.
    """

    def __init__(
        self,
        graph: Graph,
        content: Value | Array | None,
        *,
        fixed: bool = False,
        never_negative: bool = False,
        refusal: str | None = None,
        origin: object = None,
    ) -> None:
        self._graph = graph
        self._value = content if isinstance(content, Value) else None
        self._array = None if isinstance(content, Value) else content
        self.fixed = fixed or self._array is not None
        self.never_negative = never_negative
        self.refusal = refusal
        self.origin = origin

    def value(self) -> Value:
        if self._value is None:
            if self._array is None:
                raise UnavailableError
            self._value = self._graph.constant(self._array)
        return self._value

    def array(self) -> Array | None:
        """The contents, if they are fixed. Exporters often compute axes from constants."""
        if self._array is None and self.fixed:
            session = Session(self._graph, inter_op_threads=1, intra_op_threads=1)
            self._array = session.run(self.value(), {})
        return self._array
