"""MaxPool and its indices.

ONNX's indices count through the whole tensor, and PyTorch's, like poolkit's, within a plane. Its
exporters convert them by a second MaxPool with a window of 1, a Slice of each plane's first index,
and a Sub. Those three are recognized here, so that a run does none of them.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError
from ._node import Node
from ._pools import window_options
from ._tensor import Array, Tensor


@dataclass(frozen=True)
class _Indices:
    """The origin of the row-major indices of a pool of `x`.

    Attributes:
        in_plane: The same indices, as poolkit gives them.
        of_each_element: The pool's window and stride are 1, with no padding.
    """

    x: Value
    spatial_rank: int
    in_plane: Value
    of_each_element: bool


@dataclass(frozen=True)
class _PlaneStarts:
    """The origin of the index of the first element of each plane of `x`."""

    x: Value
    spatial_rank: int


def _whole_tensor_indices(indices: Array, shape: Array, *, rank: int, column_major: bool) -> Array:
    """From poolkit's indices within a plane. A window of only padding keeps its -1."""
    leading, plane = shape[:-rank].tolist(), shape[-rank:].tolist()
    size = math.prod(plane)
    within = indices
    if column_major and size:
        # Flat, since NumPy 2.4 gets large arrays wrong here if their last extent is 1.
        coordinates = np.unravel_index(np.maximum(indices, 0).ravel(), plane)
        within = np.ravel_multi_index(coordinates, plane, order="F").reshape(indices.shape)
    planes = np.arange(math.prod(leading)).reshape(*leading, *[1] * rank)
    return np.where(indices < 0, indices, within + size * planes)


def max_pool(node: Node) -> list[Value | Tensor]:
    column_major, options = node.flag("storage_order"), window_options(node)
    x, rank = node.value(0), len(options["window"])
    if not any(node.used[1:]):  # Indices would cost time, and keep the compiler from rewriting.
        return [poolkit.max_pool(x, **options)]
    y, in_plane = poolkit.max_pool(x, **options, return_indices=True)
    indices = in_plane
    if column_major or set(x.shape[:-rank]) != {1}:
        indices = node.graph.user_node(
            partial(_whole_tensor_indices, rank=rank, column_major=column_major),
            [in_plane, poolkit.shape_of(x)],
            shape=lambda shape, _: shape,
        )
    is_unit = options["window"] == options["strides"] == [1] * rank
    of_each_element = is_unit and not any(node.attributes.get("pads", ()))
    origin = None if column_major else _Indices(x, rank, in_plane, of_each_element)
    return [y, Tensor(node.graph, indices, fixed=node.required(0).fixed, origin=origin)]


def plane_starts(node: Node) -> Tensor | None:
    """The result of a Slice, if that is the first index of each plane."""
    indices = node.required(0)
    origin = indices.origin
    if not (isinstance(origin, _Indices) and origin.of_each_element):
        return None
    rank = origin.spatial_rank
    starts, ends, axes, steps = map(node.integers, ("starts", "ends", "axes", "steps"), range(1, 5))
    # For a single sample too, the TorchScript exporter counts the axes as if there were a batch.
    wanted = [0] * rank, [1] * rank, list(range(2, 2 + rank))
    if (starts, ends, axes) != wanted or steps not in (None, [1] * rank):
        return None
    first = poolkit.slice(indices.value(), [0] * rank, [1] * rank, axes=list(range(-rank, 0)))
    return Tensor(node.graph, first, fixed=indices.fixed, origin=_PlaneStarts(origin.x, rank))


def plane_indices(node: Node) -> Tensor | None:
    """The result of a Sub, if that takes a pool's indices back to their planes."""
    indices, starts = node.required(0).origin, node.required(1).origin
    if not (
        isinstance(indices, _Indices) and isinstance(starts, _PlaneStarts) and starts.x == indices.x
    ):
        return None
    if starts.spatial_rank != indices.spatial_rank:
        # The TorchScript exporter drops an axis from an adaptive pool of a single sample.
        raise InvalidArgumentError("its inputs are from pools with different numbers of axes")
    return Tensor(node.graph, indices.in_plane, fixed=node.required(0).fixed)
