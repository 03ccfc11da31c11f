"""Reductions, as pools whose one window covers the reduced axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError, UnsupportedError
from ._node import Node, axis_in, distinct_axes, length_of
from ._numpy_node import extent_of, numpy_node
from ._shapes import rearranged
from ._tensor import Array, Tensor
from ._types import INTEGERS

GlobalPool = Callable[..., Value]
"""Takes a value and `layout=`, and leaves an extent of 1 on each spatial axis."""

_MAX_WINDOW = 2**31 - 1


def _whole_window(x: Value, layout: str) -> dict[str, Any]:
    """A pool's options for one window. With all that padding it fits any extent, even 0."""
    extents = [extent for extent, letter in zip(x.shape, layout, strict=True) if letter in "DHW"]
    return {
        "layout": layout,
        "window": [extent or _MAX_WINDOW for extent in extents],
        "padding": [(0, 0 if extent else _MAX_WINDOW) for extent in extents],
    }


def minimum(x: Value, *, layout: str) -> Value:
    result: Value = poolkit.min_pool(x, **_whole_window(x, layout))
    return result


def total(x: Value, *, layout: str) -> Value:
    result: Value = poolkit.avg_pool(x, **_whole_window(x, layout), divisor=1)
    return result


def _moved(x: Value, order: list[int]) -> Value:
    return x if order == sorted(order) else poolkit.transpose(x, order)


def _reduced(x: Value, axes: list[int], keeps: bool, pool: GlobalPool) -> Value:
    """A layout has up to 3 spatial axes and 2 others. Any more are merged into one first."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    pooled, spatial = x, sorted(axes)
    if len(axes) > 3:
        pooled = poolkit.reshape(_moved(x, kept + spatial), ["same"] * len(kept) + [-1])
        spatial = [len(kept)]
    others = [axis for axis in range(pooled.ndim) if axis not in spatial]
    if len(others) > 2:
        merged = ["same"] * len(spatial) + [-1]
        pooled = poolkit.reshape(_moved(pooled, spatial + others), merged)
        spatial, others = list(range(len(spatial))), [len(spatial)]
    letters = dict(zip(spatial[::-1], "WHD", strict=False))
    letters.update(zip(others[::-1], "CN", strict=False))
    pooled = pool(pooled, layout="".join(letters[axis] for axis in range(pooled.ndim)))

    sources = [None if axis in axes else axis for axis in range(x.ndim)] if keeps else list(kept)
    return rearranged(pooled, sources, like=x)


def _reduced_by_value(node: Node, x: Value, axes: Value, keeps: bool, pool: GlobalPool) -> Value:
    """Axes that only a run knows cannot be transposed by the graph, so NumPy does that."""
    rank = x.ndim if keeps else x.ndim - length_of("axes", axes)
    if rank < 0:
        raise InvalidArgumentError(f"there are more axes than the rank, {x.ndim}")
    reduces_none = node.flag("noop_with_empty_axes")

    def run(array: Array, given: Array) -> Array:
        if not given.size and reduces_none:
            return array
        found = sorted(distinct_axes(given.tolist() or list(range(array.ndim)), array.ndim))
        kept = [axis for axis in range(array.ndim) if axis not in found]
        extents = [math.prod(array.shape[axis] for axis in part) for part in (kept, found)]
        pooled: Any = pool(array.transpose(kept + found).reshape(extents), layout="CW")
        result: Array = pooled.reshape([array.shape[axis] for axis in kept])
        return np.expand_dims(result, found) if keeps else result

    return numpy_node(node, run, node.all_inputs(), (None,) * rank, x.dtype).value()


def reduction(pool: GlobalPool, refuses_integers: bool = False) -> Callable[[Node], Value]:
    def translate(node: Node) -> Value:
        keeps, reduces_none = node.flag("keepdims"), node.flag("noop_with_empty_axes")
        x, axes = node.value(0), node.integers("axes", 1)
        if refuses_integers and x.dtype in INTEGERS:
            raise UnsupportedError("ONNX does not say how a mean of integers is rounded")
        if isinstance(axes, Value):
            if axes.shape != (0,):
                return _reduced_by_value(node, x, axes, keeps, pool)
            axes = None
        if not axes and (reduces_none or x.ndim == 0):
            return x
        return _reduced(x, distinct_axes(axes or list(range(x.ndim)), x.ndim), keeps, pool)

    return translate


def arg_reduction(pool: Callable[..., Any]) -> Callable[[Node], Value]:
    def indices(x: Value, *, layout: str) -> Value:
        result: Value = pool(x, **_whole_window(x, layout), return_indices=True)[1]
        return result

    def translate(node: Node) -> Value:
        keeps, takes_last = node.flag("keepdims"), node.flag("select_last_index")
        x = node.value(0)
        axis = axis_in("axis", node.attributes["axis"], x.ndim)
        if x.shape[axis] == 0:
            raise InvalidArgumentError(f"dimension {axis} must not be empty", dimension=axis)
        if not takes_last:
            return _reduced(x, [axis], keeps, indices)
        backwards = poolkit.slice(x, [-1], [-(2**63)], [-1], [axis])
        found = Tensor(node.graph, _reduced(backwards, [axis], keeps, indices))
        return numpy_node(
            node,
            lambda from_end, extent: np.where(from_end < 0, from_end, extent - 1 - from_end),
            [found, extent_of(node, x, axis)],
            lambda shape, _: shape,
            "int64",
        ).value()

    return translate
