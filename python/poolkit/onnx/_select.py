"""Comparisons, NonZero and Gather."""

from collections.abc import Callable

import numpy as np

import poolkit

from .. import Value
from .._errors import InvalidArgumentError
from ._node import Node, axis_in
from ._tensor import Array
from ._types import check_rank


def _operands(node: Node) -> tuple[Value, Value]:
    """Before version 7, an attribute could say under which axis of A the axes of B begin."""
    broadcasts = node.flag("broadcast")
    a, b = node.value(0), node.value(1)
    if broadcasts and "axis" in node.attributes and b.ndim:
        trailing = a.ndim - axis_in("axis", node.attributes["axis"], a.ndim) - b.ndim
        if trailing < 0:
            raise InvalidArgumentError(f"B of rank {b.ndim} does not fit in A from axis onwards")
        b = poolkit.reshape(b, ["same"] * b.ndim + [1] * trailing)
    return a, b


def binary(function: Callable[[Value, Value], Value]) -> Callable[[Node], Value]:
    return lambda node: function(*_operands(node))


def non_zero(node: Node) -> Value:
    x = node.value(0)
    return poolkit.transpose(poolkit.where(x if x.dtype == "bool" else poolkit.cast(x, "bool")))


def _from_start(indices: Array, extent: int) -> Array:
    """An index out of range stays as it is, for `gather` to report."""
    wide = indices.astype(np.int64)
    return np.where((wide < 0) & (wide >= -extent), wide + extent, wide)


def _indices_from_start(node: Node, x: Value, axis: int) -> Value:
    tensor, extent = node.required(1), x.shape[axis]
    indices = tensor.value()
    if tensor.never_negative or indices.dtype not in ("int32", "int64"):
        return indices
    if (fixed := tensor.array()) is not None:
        if not (fixed < 0).any():
            return indices
        if extent is not None:
            return node.graph.constant(_from_start(fixed, extent))
    result: Value = node.graph.user_node(
        lambda found, shape: _from_start(found, int(shape[axis])),
        [indices, poolkit.shape_of(x)],
        shape=lambda shape, _: shape,
        dtype="int64",
    )
    return result


def gather(node: Node) -> Value:
    x = node.value(0)
    axis = axis_in("axis", node.attributes["axis"], x.ndim)
    check_rank(x.ndim - 1 + node.value(1).ndim)
    return poolkit.gather(x, _indices_from_start(node, x, axis), axis)
