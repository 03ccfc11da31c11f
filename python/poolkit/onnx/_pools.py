"""Pools, RoiAlign and the rearrangements. ONNX has them all channels-first."""

from typing import Any

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError, UnsupportedError
from ._node import Node

_LAYOUTS = {1: "NCW", 2: "NCHW", 3: "NCDHW"}
_AUTO_PADS = {
    "": None,
    "NOTSET": None,
    "VALID": "valid",
    "SAME_UPPER": "same",
    "SAME_LOWER": "same_lower",
}
_ORDERS = {"DCR": "DCR", "CRD": "CRD"}


def _layout(spatial_rank: int) -> str:
    if spatial_rank < 1:
        raise InvalidArgumentError("a pool needs a spatial axis after N and C")
    if spatial_rank not in _LAYOUTS:
        raise UnsupportedError(f"pools have at most 3 spatial axes, and this has {spatial_rank}")
    return _LAYOUTS[spatial_rank]


def per_axis(node: Node, name: str, count: int, default: int) -> list[int]:
    """poolkit would take lists of other lengths too, in other meanings."""
    values: list[int] = node.attributes.get(name) or [default] * count
    if len(values) != count:
        message = f"{name} must have {count} values but has {len(values)}"
        raise InvalidArgumentError(message, argument=name)
    return values


def _stated_options(node: Node) -> dict[str, Any]:
    window = node.attributes.get("kernel_shape", [])
    rank = len(window)
    options = {"layout": _layout(rank), "window": window}
    options["strides"] = per_axis(node, "strides", rank, 1)
    options["dilation"] = dilation = per_axis(node, "dilations", rank, 1)
    pads, ceil_mode = per_axis(node, "pads", 2 * rank, 0), node.flag("ceil_mode")
    if automatic := node.choice("auto_pad", _AUTO_PADS, "NOTSET"):
        if any(pads):
            raise InvalidArgumentError("pads cannot be combined with auto_pad", argument="pads")
        # ONNX's extents for auto_pad come out the same in ceil_mode, even for VALID.
        return options | {"padding": automatic}
    after = pads[rank:]
    if ceil_mode:  # ONNX then drops every window that starts in the padding at the end.
        after = [
            min(amount, max((extent - 1) * spacing, 0))
            for amount, extent, spacing in zip(after, window, dilation, strict=True)
        ]
    return options | {"padding": list(zip(pads[:rank], after, strict=True)), "ceil_mode": ceil_mode}


def window_options(node: Node) -> dict[str, Any]:
    options = _stated_options(node)
    if node.value(0).ndim == len(options["window"]) + 1:
        # ONNX has no such pool, but PyTorch's TorchScript exporter writes it for a single sample.
        options["layout"] = options["layout"].removeprefix("N")
    return options


def average_pool(node: Node) -> Value:
    padded, options = node.flag("count_include_pad"), window_options(node)
    return poolkit.avg_pool(node.value(0), **options, count_include_pad=padded)


def lp_pool(node: Node) -> Value:
    options = window_options(node)
    return poolkit.lp_pool(node.value(0), node.attributes["p"], **options)


def global_max_pool(node: Node) -> Value:
    x = node.value(0)
    return poolkit.global_max_pool(x, layout=_layout(x.ndim - 2))


def global_average_pool(node: Node) -> Value:
    x = node.value(0)
    return poolkit.global_avg_pool(x, layout=_layout(x.ndim - 2))


def global_lp_pool(node: Node) -> Value:
    x = node.value(0)
    layout = _layout(x.ndim - 2)
    window: Any = poolkit.shape_of(x)[2:] if None in x.shape[2:] else x.shape[2:]
    return poolkit.lp_pool(x, node.attributes["p"], window, layout=layout)


def roi_align(node: Node) -> Value:
    # Version 10 has no such attribute, and shifts nothing. Later ones shift by default.
    shifts = {"half_pixel": True, "output_half_pixel": False}
    aligned = node.choice("coordinate_transformation_mode", shifts, "output_half_pixel")
    mode = node.choice("mode", {"avg": "avg", "max": "onnx_max"}, "avg")
    return poolkit.roi_align(
        node.value(0),
        node.value(1),
        node.value(2),
        (node.attributes["output_height"], node.attributes["output_width"]),
        layout="NCHW",
        aligned=aligned,
        spatial_scale=node.attributes["spatial_scale"],
        sampling_ratio=node.attributes["sampling_ratio"],
        mode=mode,
    )


def depth_to_space(node: Node) -> Value:
    block, mode = node.attributes["blocksize"], node.choice("mode", _ORDERS, "DCR")
    return poolkit.depth_to_space(node.value(0), block, layout="NCHW", mode=mode)


def space_to_depth(node: Node) -> Value:
    block, mode = node.attributes["blocksize"], node.choice("mode", _ORDERS, "DCR")
    return poolkit.space_to_depth(node.value(0), block, layout="NCHW", mode=mode)
