"""The values of a graph."""

from __future__ import annotations

from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn

from . import _core

if TYPE_CHECKING:
    from ._graph import Graph


class Value:
    """One output of a node. It has a dtype and a shape, but no elements until a `Session` runs it.

    Values are hashable, and `==` says whether two are the same output; `poolkit.equal` compares
    elements. `value[...]` adds the nodes for NumPy's basic indexing, or for one list, array or
    value of indices.
    """

    __slots__ = ("_dtype", "_graph", "_hash", "_name", "_native")

    def __init__(self, graph: Graph, native: _core.Value) -> None:
        self._native = native
        self._graph = graph
        self._name = native.name
        self._dtype = native.dtype
        self._hash = hash((graph, self._name))

    @property
    def graph(self) -> Graph:
        """The graph that it belongs to."""
        return self._graph

    @property
    def name(self) -> str:
        """The node's name, with such as ":1" for an output after its first."""
        return self._name

    @property
    def dtype(self) -> str:
        """The name of the element type."""
        return self._dtype

    @property
    def shape(self) -> ValueShape:
        """The extent of each axis, or None where it is unknown."""
        shape = ValueShape(self._native.shape)
        shape.value = self
        return shape

    @property
    def ndim(self) -> int:
        """The rank, which is always known."""
        return len(self._native.shape)

    def __getitem__(self, key: Any) -> Value:
        from ._indexing import indexed  # noqa: PLC0415 - the ops that it uses import this module.

        return indexed(self, key)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Value):
            return self._graph is other._graph and self._name == other._name
        if isinstance(other, Number) or hasattr(other, "__array__"):
            raise TypeError(f"== and != do not compare the elements of {self!r}. Use poolkit.equal")
        return NotImplemented

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        raise self._refusal("has no truth value")

    def __iter__(self) -> NoReturn:
        raise self._refusal("cannot be iterated")

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise self._refusal("has no elements")

    def _refusal(self, complaint: str) -> TypeError:
        return TypeError(f"{self!r} {complaint}. Session.run computes it")

    def __repr__(self) -> str:
        extents = ", ".join("?" if extent is None else str(extent) for extent in self.shape)
        return f"<poolkit.Value {self.name!r} {self.dtype}[{extents}]>"


class ValueShape(tuple[Any, ...]):
    """A shape that remembers its value, through which an op finds the unknown extents."""

    value: Value

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def value_behind(shape: object) -> Value | None:
    """The value that a shape argument depends on. One without unknowns is an ordinary tuple."""
    if isinstance(shape, Value):
        return shape
    return shape.value if isinstance(shape, ValueShape) and None in shape else None
