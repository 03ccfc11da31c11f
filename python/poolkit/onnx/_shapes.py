"""The ops that read or change a shape, and those that only move elements."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError, UnsupportedError
from .._graph.ops import reshape_to_value
from ._node import Node, distinct_axes, length_of
from ._tensor import Array
from ._types import check_rank


def reshaped(x: Value, known: Sequence[int | None], whole: Callable[[], Value]) -> Value:
    """`x` in a shape of which some extents are known. `whole` builds all of it, if it is needed.

    A -1 can stand for one unknown extent, unless another is 0.
    """
    unknown = known.count(None)
    if unknown == 0 or (unknown == 1 and 0 not in known):
        return poolkit.reshape(x, [-1 if extent is None else extent for extent in known])
    if unknown == len(known):
        return poolkit.reshape(x, whole())
    return reshape_to_value(x, whole(), known)


def rearranged(x: Value, sources: Sequence[int | None], like: Value | None = None) -> Value:
    """`x` with the extents that `sources` names in `like`, or else in `x`, and 1 for each None."""
    model = x if like is None else like

    def whole() -> Value:
        extents = poolkit.concat([poolkit.shape_of(model), np.ones(1, np.int64)])
        return poolkit.gather(extents, [model.ndim if axis is None else axis for axis in sources])

    return reshaped(x, [1 if axis is None else model.shape[axis] for axis in sources], whole)


def _kept_axes(shape: Sequence[int | None], axes: list[int]) -> list[int]:
    dropped = distinct_axes(axes, len(shape))
    for axis in dropped:
        if shape[axis] not in (1, None):
            message = f"the extent of dimension {axis} must be 1 but is {shape[axis]}"
            raise InvalidArgumentError(message, dimension=axis, value=shape[axis])
    return [axis for axis in range(len(shape)) if axis not in dropped]


def squeeze(node: Node) -> Value:
    x, axes = node.value(0), node.integers("axes", 1)
    if axes is None:
        if None in x.shape:
            raise UnsupportedError("the result's rank is unknown without axes, as an extent is")
        axes = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    if isinstance(axes, Value):
        if (rank := x.ndim - length_of("axes", axes)) < 0:
            raise InvalidArgumentError(f"there are more axes than the rank, {x.ndim}")
        shape = node.computed(
            lambda extents, found: [extents[axis] for axis in _kept_axes(extents, found)],
            [poolkit.shape_of(x), axes],
            [rank],
        )
        return poolkit.reshape(x, shape)
    kept = _kept_axes(x.shape, axes)
    if any(x.shape[axis] is None for axis in axes):
        # Otherwise a -1 could absorb an extent that turns out not to be 1.
        dropped = distinct_axes(axes, x.ndim)
        x = poolkit.reshape(x, [1 if axis in dropped else "same" for axis in range(x.ndim)])
    return rearranged(x, kept)


def _inserted(items: Sequence[Any], axes: list[int], filler: Any) -> list[Any]:
    """`items`, with `filler` at the positions of the result that `axes` names."""
    result = list(items)
    for axis in sorted(distinct_axes(axes, len(items) + len(axes))):
        result.insert(axis, filler)
    return result


def unsqueeze(node: Node) -> Value:
    x, axes = node.value(0), node.integers("axes", 1)
    assert axes is not None, "The schema requires them."
    check_rank(rank := x.ndim + length_of("axes", axes))
    if not isinstance(axes, Value):
        return rearranged(x, _inserted(range(x.ndim), axes, None))
    shape = node.computed(
        lambda extents, found: _inserted(extents, found, 1),
        [poolkit.shape_of(x), axes],
        [rank],
    )
    return poolkit.reshape(x, shape)


def flatten(node: Node) -> Value:
    x, axis = node.value(0), node.attributes["axis"]
    if abs(axis) > x.ndim:
        message = f"axis must be in [{-x.ndim}, {x.ndim}] but is {axis}"
        raise InvalidArgumentError(message, argument="axis", value=axis)

    def halves(shape: Sequence[Any]) -> list[int | None]:
        return [None if None in part else math.prod(part) for part in (shape[:axis], shape[axis:])]

    return reshaped(x, halves(x.shape), lambda: node.computed(halves, [poolkit.shape_of(x)], [2]))


def reshape(node: Node) -> Value:
    zero_keeps = not node.flag("allowzero")
    x, shape = node.value(0), node.integers("shape", 1)
    if shape is None:
        raise InvalidArgumentError("the attribute shape is missing")
    check_rank(length_of("shape", shape))
    return poolkit.reshape(x, shape, zero_keeps=zero_keeps)


def shape(node: Node) -> Value | Array:
    x, part = node.value(0), slice(node.attributes.get("start"), node.attributes.get("end"))
    if None not in x.shape[part]:
        return np.array(x.shape[part], np.int64)
    whole = poolkit.shape_of(x)
    return whole if len(x.shape[part]) == x.ndim else whole[part]


def transpose(node: Node) -> Value:
    return poolkit.transpose(node.value(0), node.attributes.get("perm"))


def concat(node: Node) -> Value:
    values = [node.value(position) for position in range(len(node.inputs))]
    return poolkit.concat(values, node.attributes.get("axis", 1))
