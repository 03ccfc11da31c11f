"""The ops whose inputs' elements decide their result's shape: Expand, ConstantOfShape and Range."""

import math
from typing import Any

import numpy as np

from .. import Value
from .._base.errors import InvalidArgumentError
from ._node import Node, length_of
from ._numpy_node import as_tensor, broadcast_shape, check_scalar, numpy_node
from ._tensor import Array, Tensor
from ._types import FLOATS, NUMBERS, Extents, common_dtype


def _checked(extents: list[int]) -> Extents:
    if min(extents, default=0) < 0:
        raise InvalidArgumentError(f"shape must hold no negative extent but is {extents}")
    return tuple(extents)


def _expanded(node: Node, x: Tensor, position: int) -> Tensor:
    """`x` broadcast with the shape that an input holds."""
    shape = node.integers("shape", position)
    assert shape is not None, "The schema requires it."
    known = (None,) * length_of("shape", shape) if isinstance(shape, Value) else _checked(shape)

    def run(array: Array, extents: Array) -> Array:
        whole: Any = broadcast_shape(array.shape, _checked(extents.tolist()))
        return np.broadcast_to(array, whole)

    inputs, dtype = [x, as_tensor(node, shape)], x.value().dtype
    return numpy_node(node, run, inputs, lambda own, _: broadcast_shape(own, known), dtype)


def expand(node: Node) -> Tensor:
    return _expanded(node, node.required(0), 1)


def constant_of_shape(node: Node) -> Tensor:
    element = node.attributes.get("value", np.zeros(1, np.float32))
    if element.size != 1:
        message = f"value must have one element but has {element.size}"
        raise InvalidArgumentError(message, argument="value")
    return _expanded(node, Tensor(node.graph, element.reshape(())), 0)


def _range_length(start: Any, limit: Any, delta: Any) -> int:
    """Exact for integers. Floats are computed in float64, as in ONNX Runtime."""
    is_integer = start.dtype.kind in "iu"
    first, last, step = (array.item() for array in (start, limit, delta))
    if step == 0:
        raise InvalidArgumentError("delta must not be 0", argument="delta")
    if is_integer:
        return int(max(-((first - last) // step), 0))
    if not math.isfinite(steps := (last - first) / step):
        raise InvalidArgumentError(f"the range from {first} to {last} by {step} has no length")
    return int(max(math.ceil(steps), 0))


def arange(node: Node) -> Tensor:
    inputs = node.all_inputs()
    dtype = common_dtype([tensor.value() for tensor in inputs], NUMBERS)
    for name, tensor in zip(("start", "limit", "delta"), inputs, strict=True):
        check_scalar(name, tensor)
    # Floats are worked out in float64, which is at least what `stash_type` can ask for.
    wide: Any = np.float64 if dtype in FLOATS else np.int64

    def run(start: Array, limit: Array, delta: Array) -> Array:
        steps = np.arange(_range_length(start, limit, delta), dtype=wide)
        values: Array = start.astype(wide) + steps * delta.astype(wide)
        return values.astype(start.dtype)

    is_fixed = all(tensor.fixed for tensor in inputs)
    length = _range_length(*(tensor.array() for tensor in inputs)) if is_fixed else None
    return numpy_node(node, run, inputs, (length,), dtype)
