"""Nodes that NumPy computes, for the ops that exporters put around pools and poolkit lacks."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import poolkit

from .. import Value
from .._base.errors import BadResultError, InvalidArgumentError
from ._node import Integers, Node
from ._tensor import Array, Tensor
from ._types import Extents, check_rank

# A larger result is left to the run, so that a small file cannot make loading take much memory.
_MAX_FOLDED_ELEMENTS = 1 << 16


@contextlib.contextmanager
def _running() -> Iterator[None]:
    """Reports a wrong input as a kernel would, and silences warnings of overflow and NaN."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InvalidArgumentError as error:
        raise BadResultError(str(error), error.argument or "") from None


def numpy_node(
    node: Node,
    function: Callable[..., Any],
    inputs: Sequence[Tensor],
    shape: Extents | Callable[..., Extents],
    dtype: str,
) -> Tensor:
    """The result of `function` on the inputs' arrays. A small one of constants is a constant.

    `function` may change the arrays. `shape` may be a function of the inputs' shapes, which then
    has also checked them by the time that `function` is called.
    """
    rule: Callable[..., Extents] = shape if callable(shape) else lambda *_: shape
    values = [tensor.value() for tensor in inputs]
    extents: Any = rule(*(value.shape for value in values))
    check_rank(len(extents))
    is_small = None not in extents and math.prod(filter(None, extents)) <= _MAX_FOLDED_ELEMENTS
    if is_small and all(tensor.fixed for tensor in inputs):
        with np.errstate(all="ignore"):
            result = function(*(np.array(tensor.array()) for tensor in inputs))
        return Tensor(node.graph, np.asarray(result))

    def run(*arrays: Array) -> Array:
        with _running():
            return np.asarray(function(*arrays))

    value = node.graph.user_node(run, values, shape=_running()(rule), dtype=dtype)
    return Tensor(node.graph, value)


def as_tensor(node: Node, integers: Integers) -> Tensor:
    content = integers if isinstance(integers, Value) else np.array(integers, np.int64)
    return Tensor(node.graph, content)


def extent_of(node: Node, x: Value, axis: int) -> Tensor:
    """An int64 scalar."""
    extent = x.shape[axis]
    content = poolkit.shape_of(x)[axis] if extent is None else np.array(extent, np.int64)
    return Tensor(node.graph, content)


def broadcast_shape(*shapes: Extents) -> Extents:
    """As in NumPy, but an extent may be unknown."""
    rank = max(map(len, shapes))
    result = []
    for extents in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        wide = set(extents) - {1, None}
        if len(wide) > 1:
            listed = " and ".join(str(list(shape)) for shape in shapes)
            raise InvalidArgumentError(f"the shapes {listed} do not broadcast")
        result.append(wide.pop() if wide else None if None in extents else 1)
    return tuple(result)


def check_shape(name: str, found: Extents, expected: Extents) -> None:
    pairs = zip(found, expected, strict=False)
    if len(found) != len(expected) or any(a != b and None not in (a, b) for a, b in pairs):
        message = f"{name} must have the shape {expected} but has {found}"
        raise InvalidArgumentError(message, argument=name)


def check_scalar(name: str, tensor: Tensor) -> None:
    """ONNX Runtime takes a vector of one element too, and exporters write them."""
    if (shape := tensor.value().shape) not in ((), (1,)):
        message = f"{name} must be a scalar but has the shape {shape}"
        raise InvalidArgumentError(message, argument=name)
