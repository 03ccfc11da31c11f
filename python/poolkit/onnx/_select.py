"""Comparisons, logic, NonZero and Gather."""

from collections.abc import Callable

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError
from ._node import Node, axis_in
from ._tensor import Array
from ._types import INDICES, check_rank, common_dtype


def operands(node: Node) -> tuple[Value, Value]:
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
    return lambda node: function(*operands(node))


def _negated(x: Value) -> Value:
    result: Value = poolkit.equal(x, False)
    return result


def logical_not(node: Node) -> Value:
    common_dtype([node.value(0)], ["bool"])
    return _negated(node.value(0))


def logical_or(a: Value, b: Value) -> Value:
    common_dtype([a, b], ["bool"])
    return _negated(poolkit.logical_and(_negated(a), _negated(b)))


def at_least(a: Value, b: Value) -> Value:
    """Not the negation of `b > a`, which holds for a NaN."""
    return logical_or(poolkit.greater(a, b), poolkit.equal(a, b))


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
    if tensor.never_negative or indices.dtype not in INDICES:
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
