"""Each family of ops in ONNX's terms. Tensors are [N, C, ...] here."""

import math
from typing import Any

import torch

from .nodes import Attributes, Call

_BOX_MODES = {"avg": "avg", "onnx_max": "max"}


def _check_dtype(call: Call, op_type: str, x: Any) -> None:
    takes_bytes = op_type == "MaxPool" and x.dtype in (torch.uint8, torch.int8)
    if not (x.dtype.is_floating_point or takes_bytes):
        raise call.refusal(f"{op_type} does not take {x.dtype}")


def _reversed_order(x: Any) -> Any:
    if x.dtype.is_floating_point:
        return -x
    # The bitwise complement, which only one of the exporters can write.
    return ((255 if x.dtype == torch.uint8 else -1) - x.int()).to(x.dtype)


def _windows(call: Call, x: Any, attributes: Attributes) -> list[Any]:
    op_type = "AveragePool" if "avg" in call.op else "MaxPool"
    _check_dtype(call, op_type, x)
    is_minimum = call.op == "min_pool"
    y, *indices = call.node(op_type, [_reversed_order(x) if is_minimum else x], attributes)
    # ONNX counts over the whole tensor, and poolkit within a plane. The exporter takes a dynamic
    # modulus only as a tensor.
    indices = [index % (index.new_ones(()) * math.prod(x.shape[2:])) for index in indices]
    return [_reversed_order(y) if is_minimum else y, *indices]


def _spatial(call: Call, values: Any, neutral: Any) -> list[Any]:
    """A list that is per axis, in any of its three forms, for the spatial axes."""
    if len(values) != len(call.layout):
        return list(values) * (len(call.spatial) // len(values))
    if any(value != neutral for axis, value in enumerate(values) if axis not in call.spatial):
        raise call.refusal("ONNX pools only along spatial axes")
    return [values[axis] for axis in call.spatial]


def _padding(call: Call, window: list[int], strides: list[int], dilation: list[int]) -> Attributes:
    mode = call.arguments["padding"].lower()
    if mode.startswith("same") and max(strides) > 1:
        # Runtimes work out other padding for windows with gaps in or between them.
        if max(dilation) == 1 and all(w >= s for w, s in zip(window, strides, strict=True)):
            return {"auto_pad": "SAME_LOWER" if mode == "same_lower" else "SAME_UPPER"}
        call.fix_extents("this padding")
    padding = _spatial(call, call.padding(), (0, 0))
    if any(max(pair) >= extent for pair, extent in zip(padding, window, strict=True)):
        raise call.refusal(f"ONNX's runtimes need padding below the window, but it is {padding}")
    return {
        "pads": [pair[side] for side in (0, 1) for pair in padding],
        "ceil_mode": int(call.arguments["ceil_mode"] and not mode.startswith("same")),
    }


def pool(call: Call, x: Any) -> list[Any]:
    arguments = call.arguments
    window, strides = (_spatial(call, arguments[name], 1) for name in ("window", "strides"))
    # Across N or C the window is 1 by now, where a dilation has no effect.
    dilation = arguments["dilation"]
    is_full = len(dilation) == len(call.layout)
    dilation = [dilation[a] for a in call.spatial] if is_full else _spatial(call, dilation, 1)
    attributes = {"kernel_shape": window, "strides": strides}
    attributes |= _padding(call, window, strides, dilation)
    if max(dilation) > 1:
        attributes["dilations"] = dilation
    if call.op != "avg_pool":
        return _windows(call, x, attributes)
    divisor = arguments["divisor"]
    if divisor and attributes.get("ceil_mode"):
        raise call.refusal("AveragePool has no divisor, and with ceil_mode no constant one")
    counts_padding = arguments["count_include_pad"] or divisor is not None
    (mean,) = _windows(call, x, attributes | {"count_include_pad": int(counts_padding)})
    return [mean * (math.prod(window) / divisor) if divisor else mean]


def adaptive_pool(call: Call, x: Any) -> list[Any]:
    counts = call.result_shape[2:]
    if not all(isinstance(count, int) for count in counts):
        raise call.refusal("a window must be constant, so output_size cannot be dynamic")
    if set(counts) == {1} and not call.returns_indices and x.dtype.is_floating_point:
        return call.node("GlobalAveragePool" if "avg" in call.op else "GlobalMaxPool", [x], {})
    extents = call.fix_extents("a window")
    if 0 in counts + extents or any(e % c for e, c in zip(extents, counts, strict=True)):
        message = f"ONNX has only equal windows, and output_size {counts} does not divide {extents}"
        raise call.refusal(message)
    window = [extent // count for extent, count in zip(extents, counts, strict=True)]
    return _windows(call, x, {"kernel_shape": window, "strides": window})


def rearrangement(call: Call, x: Any) -> list[Any]:
    block, mode, rank = call.arguments["block"], call.arguments["mode"].upper(), len(call.spatial)
    deepens = call.op == "space_to_depth"
    if rank == 2 and not deepens:
        return call.node("DepthToSpace", [x], {"blocksize": block, "mode": mode})
    if rank == 2 and mode == "DCR":
        return call.node("SpaceToDepth", [x], {"blocksize": block})
    # The rest is a transpose between these two orders of axes.
    offsets, places = ([f"{kind}{axis}" for axis in range(rank)] for kind in ("offset", "place"))
    deep = ["N", *([*offsets, "C"] if mode == "DCR" else ["C", *offsets]), *places]
    wide = ["N", "C", *(name for pair in zip(places, offsets, strict=True) for name in pair)]
    batch, channels, *extents = x.shape
    if deepens:
        source, target, extents = wide, deep, [extent // block for extent in extents]
        shape = [batch, channels * block**rank, *extents]
    else:
        source, target, channels = deep, wide, channels // block**rank
        shape = [batch, channels, *(extent * block for extent in extents)]
    sizes = {"N": batch, "C": channels} | dict(zip(places, extents, strict=True))
    split = x.reshape([sizes.get(name, block) for name in source])
    return [split.permute([source.index(name) for name in target]).reshape(shape)]


def roi_align(call: Call, x: Any) -> list[Any]:
    arguments, (height, width) = call.arguments, call.result_shape[2:]
    if (mode := arguments["mode"].lower()) not in _BOX_MODES:
        raise call.refusal(f'RoiAlign has no mode "{mode}". Its own maximum is "onnx_max"')
    if not isinstance(height, int) or not isinstance(width, int):
        raise call.refusal("output_size must be constant")
    transformation = "half_pixel" if arguments["aligned"] else "output_half_pixel"
    attributes = {
        "mode": _BOX_MODES[mode],
        "output_height": height,
        "output_width": width,
        "sampling_ratio": arguments["sampling_ratio"],
        "spatial_scale": float(arguments["spatial_scale"]),
        "coordinate_transformation_mode": transformation,
    }
    boxes = arguments["boxes"].to(x.dtype), arguments["box_indices"].to(torch.int64)
    return call.node("RoiAlign", [x, *boxes], attributes)
