"""poolkit's ops as differentiable functions of PyTorch's tensors."""

from typing import Any, SupportsFloat, SupportsIndex

import torch
from torch import Tensor

from .._base.types import Padding, PerAxis
from ._arguments import check_tensor, flag, integer, integers, text, window_arguments
from ._ops import op_named


def _apply(op: str, x: Tensor, *arguments: Any, return_indices: bool = False) -> Any:
    check_tensor(op, "x", x)
    name = f"{op}_with_indices" if flag(op, "return_indices", return_indices) else op
    if torch.compiler.is_exporting() or torch.jit.is_tracing():
        # It imports the compiler, which takes seconds.
        from . import _onnx  # noqa: PLC0415

        if _onnx.is_exporting():
            return _onnx.translate(name, x, *arguments)
    return op_named(name)(x, *arguments)


def max_pool(
    x: Tensor,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest value of each window, and optionally its index. See `poolkit.max_pool`."""
    options = window_arguments("max_pool", layout, window, strides, padding, dilation, ceil_mode)
    return _apply("max_pool", x, *options, return_indices=return_indices)


def min_pool(
    x: Tensor,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The smallest value of each window, and optionally its index. See `poolkit.min_pool`."""
    options = window_arguments("min_pool", layout, window, strides, padding, dilation, ceil_mode)
    return _apply("min_pool", x, *options, return_indices=return_indices)


def avg_pool(
    x: Tensor,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    divisor: SupportsIndex | None = None,
) -> Tensor:
    """The mean of each window. Unlike in PyTorch, padding does not count by default.

    See `poolkit.avg_pool`.
    """
    op = "avg_pool"
    options = window_arguments(op, layout, window, strides, padding, dilation, ceil_mode)
    divisor = None if divisor is None else integer(op, "divisor", divisor)
    return _apply(op, x, *options, flag(op, "count_include_pad", count_include_pad), divisor)


def adaptive_max_pool(
    x: Tensor, output_size: PerAxis, *, layout: str, return_indices: bool = False
) -> Any:
    """The largest value of each bin, and optionally its index. See `poolkit.adaptive_max_pool`."""
    op = "adaptive_max_pool"
    options = text(op, "layout", layout), integers(op, "output_size", output_size)
    return _apply(op, x, *options, return_indices=return_indices)


def adaptive_avg_pool(x: Tensor, output_size: PerAxis, *, layout: str) -> Tensor:
    """The mean of each bin. See `poolkit.adaptive_avg_pool`."""
    op = "adaptive_avg_pool"
    return _apply(op, x, text(op, "layout", layout), integers(op, "output_size", output_size))


def global_max_pool(x: Tensor, *, layout: str) -> Tensor:
    """The largest value of each plane. Spatial axes stay, with extent 1."""
    return _apply("global_max_pool", x, text("global_max_pool", "layout", layout))


def global_avg_pool(x: Tensor, *, layout: str) -> Tensor:
    """The mean of each plane. Spatial axes stay, with extent 1."""
    return _apply("global_avg_pool", x, text("global_avg_pool", "layout", layout))


def _rearrange(op: str, x: Tensor, block: SupportsIndex, layout: str, mode: str) -> Tensor:
    options = text(op, "layout", layout), integer(op, "block", block), text(op, "mode", mode)
    return _apply(op, x, *options)


def depth_to_space(x: Tensor, block: SupportsIndex, *, layout: str, mode: str = "DCR") -> Tensor:
    """Moves channels into blocks on one to three spatial axes. `pixel_shuffle` is the mode "CRD".

    See `poolkit.depth_to_space`.
    """
    return _rearrange("depth_to_space", x, block, layout, mode)


def space_to_depth(x: Tensor, block: SupportsIndex, *, layout: str, mode: str = "DCR") -> Tensor:
    """The inverse of `depth_to_space`. `pixel_unshuffle` is the mode "CRD"."""
    return _rearrange("space_to_depth", x, block, layout, mode)


def _sample(
    op: str, x: Tensor, boxes: Tensor, box_indices: Tensor, *options: Any, check: bool
) -> Tensor:
    check_tensor(op, "boxes", boxes)
    check_tensor(op, "box_indices", box_indices)
    return _apply(op, x, boxes, box_indices, *options, flag(op, "check", check))


def roi_align(
    x: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    output_size: PerAxis,
    *,
    layout: str,
    aligned: bool,
    spatial_scale: SupportsFloat = 1.0,
    sampling_ratio: SupportsIndex = 0,
    mode: str = "avg",
    check: bool = True,
) -> Tensor:
    """Pools each box into bins, with a gradient that has the same bits on every run.

    The boxes get no gradient. On a GPU `check` waits for the stream. See `poolkit.roi_align`.
    """
    op = "roi_align"
    bins = text(op, "layout", layout), integers(op, "output_size", output_size)
    ratio = integer(op, "sampling_ratio", sampling_ratio)
    sampling = flag(op, "aligned", aligned), spatial_scale, ratio, text(op, "mode", mode)
    return _sample(op, x, boxes, box_indices, *bins, *sampling, check=check)


def crop_and_resize(
    x: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: PerAxis,
    *,
    layout: str,
    method: str = "bilinear",
    extrapolation_value: SupportsFloat = 0.0,
    check: bool = True,
) -> Tensor:
    """Resamples each box, as TensorFlow does. Both the images and the boxes get a gradient.

    On a GPU `check` waits for the stream. See `poolkit.crop_and_resize`.
    """
    op = "crop_and_resize"
    crops = text(op, "layout", layout), integers(op, "crop_size", crop_size)
    sampling = text(op, "method", method), extrapolation_value
    return _sample(op, x, boxes, box_indices, *crops, *sampling, check=check)
