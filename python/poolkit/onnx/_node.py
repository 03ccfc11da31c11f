"""A node of the model, as a translator sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .. import Graph, Value
from .._base.errors import InvalidArgumentError, UnsupportedError
from ._tensor import Array, Tensor

Meaning = TypeVar("Meaning")
Integers = list[int] | Value
"""A list where it is fixed, and otherwise a vector in the graph."""


@dataclass(frozen=True)
class Node:
    """Translators read attributes before inputs, so that even without inputs they can refuse.

    Attributes:
        attributes: With the defaults of the op's version.
        inputs: None for one that is omitted.
        used: Whether anything reads each output.
    """

    graph: Graph
    attributes: dict[str, Any]
    inputs: list[Tensor | None]
    used: list[bool]

    def tensor(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def required(self, position: int) -> Tensor:
        tensor = self.tensor(position)
        assert tensor is not None, "The schema requires it."
        return tensor

    def value(self, position: int) -> Value:
        return self.required(position).value()

    def all_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor]

    def flag(self, name: str) -> bool:
        """An attribute that is 0 or 1, and 0 in the versions that lack it."""
        return self.choice(name, {0: False, 1: True}, 0)

    def choice(self, name: str, meanings: Mapping[Any, Meaning], default: Any) -> Meaning:
        """What an attribute means. `default` is for the versions that lack it."""
        given = self.attributes.get(name, default)
        if given not in meanings:
            options = " or ".join(repr(option) for option in meanings if option != "")
            raise InvalidArgumentError(f"{name} must be {options} but is {given!r}", argument=name)
        return meanings[given]

    def integers(self, name: str, position: int) -> Integers | None:
        """A list that early versions of the op have as an attribute, and later ones as an input."""
        if name in self.attributes:
            return list(self.attributes[name])
        if (tensor := self.tensor(position)) is None:
            return None
        array = tensor.array()
        source = tensor.value() if array is None else array
        if str(source.dtype) not in ("int32", "int64") or source.ndim != 1:
            found = f"{source.dtype} of rank {source.ndim}"
            message = f"{name} must be a vector of int32 or int64 but is {found}"
            raise InvalidArgumentError(message, argument=name)
        return source if isinstance(source, Value) else list(source.tolist())

    def vector(self, integers: Integers) -> Value:
        if isinstance(integers, Value):
            return integers
        return self.graph.constant(np.array(integers, np.int64))

    def computed(
        self, function: Callable[..., Any], arguments: Sequence[Integers], shape: Sequence[int]
    ) -> Value:
        """A few int64 numbers that `function` works out from lists of ints, on each run."""

        def run(*arrays: Array) -> Array:
            return np.array(function(*(array.tolist() for array in arrays)), np.int64)

        inputs = [self.vector(argument) for argument in arguments]
        result: Value = self.graph.user_node(run, inputs, shape=tuple(shape), dtype="int64")
        return result


def length_of(name: str, integers: Integers) -> int:
    """The length of a list that decides a rank."""
    length = integers.shape[0] if isinstance(integers, Value) else len(integers)
    if length is None:
        raise UnsupportedError(f"the result's rank is unknown, since the length of {name} is")
    return length


def axis_in(name: str, axis: int, rank: int) -> int:
    """An axis counted from the start."""
    if not -rank <= axis < rank:
        message = f"{name} must be in [{-rank}, {rank}) but is {axis}"
        raise InvalidArgumentError(message, argument=name, value=axis)
    return axis % rank


def distinct_axes(axes: list[int], rank: int) -> list[int]:
    found = [axis_in("axes", axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise InvalidArgumentError(f"axes must be distinct but are {axes}", argument="axes")
    return found
