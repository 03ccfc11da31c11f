"""MaxRoiPool, which is torchvision's RoIPool. ONNX leaves its bins to the implementations."""

from functools import partial

import numpy as np

import poolkit

from .._base.errors import InvalidArgumentError
from ._node import Node
from ._numpy_node import check_shape, numpy_node
from ._pools import per_axis
from ._tensor import Array, Tensor
from ._types import FLOATS, Extents, common_dtype


def _bins(first: Array, last: Array, count: int, extent: int) -> list[tuple[int, int]]:
    """Rounded as in torchvision and ONNX Runtime, where a float quotient can widen a bin."""
    bin_size = np.maximum(last - first + 1, 1) / first.dtype.type(count)
    edges = np.arange(count + 1, dtype=first.dtype) * bin_size
    starts = np.clip(first + np.floor(edges[:-1]), 0, extent).astype(np.int64)
    ends = np.clip(first + np.ceil(edges[1:]), 0, extent).astype(np.int64)
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def _pooled(x: Array, rois: Array, *, size: list[int], scale: float) -> Array:
    rois = rois.astype(np.float64 if x.dtype == np.float64 else np.float32)
    corners = rois[:, 1:] * rois.dtype.type(scale)
    whole = np.trunc(corners)
    corners = whole + np.trunc(2 * (corners - whole))  # Halves are rounded away from zero.
    result = np.zeros((len(rois), x.shape[1], *size), x.dtype)
    for box, (image, (x1, y1, x2, y2)) in enumerate(zip(rois[:, 0].tolist(), corners, strict=True)):
        if not np.isfinite([image, x2 - x1, y2 - y1]).all() or not 0 <= int(image) < len(x):
            message = f"rois must be finite and name one of {len(x)} images"
            raise InvalidArgumentError(f"{message}, but {box} is {rois[box].tolist()}")
        columns = _bins(x1, x2, size[1], x.shape[3])
        left, right = columns[0][0], columns[-1][1]
        for i, (top, bottom) in enumerate(_bins(y1, y2, size[0], x.shape[2])):
            if top >= bottom:
                continue
            row = poolkit.global_max_pool(x[int(image), :, top:bottom, left:right], layout="CWN")
            for j, (start, end) in enumerate(columns):
                if start < end:
                    part = row[:, 0, start - left : end - left]
                    result[box, :, i, j] = poolkit.global_max_pool(part, layout="CW")[:, 0]
    return result


def max_roi_pool(node: Node) -> Tensor:
    size = per_axis(node, "pooled_shape", 2, 0)
    if min(size) < 1:
        message = f"pooled_shape must be positive but is {size}"
        raise InvalidArgumentError(message, argument="pooled_shape")

    def shape(x: Extents, rois: Extents) -> Extents:
        check_shape("X", x, (None,) * 4)
        check_shape("rois", rois, (None, 5))
        return (rois[0], x[1], *size)

    function = partial(_pooled, size=size, scale=node.attributes["spatial_scale"])
    dtype = common_dtype([node.value(0), node.value(1)], FLOATS)
    return numpy_node(node, function, node.all_inputs(), shape, dtype)
