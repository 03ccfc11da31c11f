"""MaxUnpool. Its indices count through the whole result, so that is unpooled as one long row."""

import math
from collections.abc import Sequence
from typing import Any

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError
from ._node import Integers, Node
from ._numpy_node import check_shape
from ._pools import per_axis
from ._shapes import reshaped
from ._types import Extents


def _default_shape(node: Node, shape: Sequence[int | None]) -> Extents:
    """The smallest shape that the node's window pools to `shape`."""
    rank = len(shape) - 2
    window, strides = per_axis(node, "kernel_shape", rank, 0), per_axis(node, "strides", rank, 1)
    pads = per_axis(node, "pads", 2 * rank, 0)
    if min(window + strides) < 1 or min(pads) < 0:
        raise InvalidArgumentError("kernel_shape and strides must be positive, and no pad negative")
    spatial = [
        None if extent is None else (extent - 1) * strides[i] + window[i] - pads[i] - pads[rank + i]
        for i, extent in enumerate(shape[2:])
    ]
    return (*shape[:2], *spatial)


def _checked(shape: Sequence[Any], rank: int) -> Sequence[Any]:
    extents = [extent for extent in shape if extent is not None]
    if len(shape) != rank or min(extents, default=0) < 0 or math.prod(extents) >= 2**63:
        raise InvalidArgumentError(f"{list(shape)} is no shape for a result of rank {rank}")
    return shape


def max_unpool(node: Node) -> Value:
    y, indices = node.value(0), node.value(1)
    rank = y.ndim
    if rank < 3:
        raise InvalidArgumentError("a pool needs a spatial axis after N and C")
    check_shape("I", indices.shape, y.shape)

    known = _default_shape(node, y.shape)
    given = node.integers("output_shape", 2)
    if isinstance(given, Value):
        known, given = (None,) * rank, poolkit.reshape(given, [rank])
    elif given is not None:
        known = tuple(given)
    extents = [extent for extent in _checked(known, rank) if extent is not None]
    shape: Integers = extents
    size: Any = math.prod(extents)
    if None in known:
        shape = given if isinstance(given, Value) else _computed_shape(node, y)
        size = node.computed(lambda found: math.prod(_checked(found, rank)), [shape], ())
    rows = poolkit.reshape(y, [-1]), poolkit.reshape(indices, [-1])
    return reshaped(poolkit.max_unpool(*rows, size, layout="W"), known, lambda: node.vector(shape))


def _computed_shape(node: Node, y: Value) -> Value:
    return node.computed(lambda shape: _default_shape(node, shape), [poolkit.shape_of(y)], [y.ndim])
