"""Plans a custom op and describes its results, for real tensors and for the compiler's fakes."""

from collections.abc import Sequence
from typing import Any

import torch

from .._base.errors import refusal
from .._base.types import Options
from .._plan import Plan, plan
from ._formats import dense_strides, innermost_channels
from ._native import Operand
from ._schemas import Arguments, CustomOp

_SIZES = ("output_size", "crop_size")


def spatial_axes(layout: str) -> list[int]:
    return [axis for axis, letter in enumerate(layout.upper()) if letter in "DHWL"]


def _is_symbolic(extent: Any) -> bool:
    return isinstance(extent, torch.SymInt)


def _standing_in(extents: Sequence[Any], stand_in: int) -> tuple[int, ...]:
    return tuple(stand_in if _is_symbolic(extent) else extent for extent in extents)


def input_shape_of(arguments: Arguments) -> Sequence[Any]:
    shape: Sequence[Any] = arguments["x"].shape if "x" in arguments else arguments["input_shape"]
    return shape


def _options(custom: CustomOp, arguments: Arguments) -> Options:
    unplanned = ("input_shape", "margins", "check")
    options = {name: arguments[name] for name in custom.option_names if name not in unplanned}
    if margins := arguments.get("margins"):
        options["padding"] = list(zip(margins[::2], margins[1::2], strict=True))
    if custom.returns_indices:
        options["return_indices"] = True
    return options | {name: _standing_in(options[name], 1) for name in _SIZES if name in options}


def plan_for(custom: CustomOp, arguments: Arguments) -> Plan:
    """Validates the arguments. An extent that is valid for any of them stands in for a symbol."""
    first = arguments[custom.tensors[0]]
    for name in custom.tensors:
        if (device := arguments[name].device) != first.device:
            raise refusal(custom.op, name, f"must be on {first.device} but is on {device}")
    shape, options = input_shape_of(arguments), _options(custom, arguments)
    if "boxes" in arguments:
        boxes = arguments["boxes"].shape
        options["other_shape"] = (*_standing_in(boxes[:1], 1), *_standing_in(boxes[1:], 4))
    if "VECT" in options["layout"].upper():
        # No length of vector suits every count of channels.
        shape = (*shape[:4], *map(int, shape[4:]))
    return plan(custom.op, _standing_in(shape, int("boxes" in arguments)), first.dtype, **options)


def _on_axis(values: Sequence[Any], layout: str, axis: int, otherwise: Any) -> Any:
    """What a list that is per axis, in any of its three forms, has for one of the tensor's."""
    spatial = spatial_axes(layout)
    if len(values) == len(layout):
        return values[axis]
    if axis not in spatial:
        return otherwise
    return values[spatial.index(axis) if len(values) > 1 else 0]


def _pooled_extent(extent: Any, axis: int, arguments: Arguments, planned: Plan) -> Any:
    window, stride, dilation = (
        _on_axis(arguments[name], arguments["layout"], axis, 1)
        for name in ("window", "strides", "dilation")
    )
    if arguments["padding"].lower().startswith("same"):
        return (extent + stride - 1) // stride
    before, after = planned.padding[axis]
    reach = before + after - (window - 1) * dilation - 1
    count = (extent + reach + stride) // stride
    if arguments["ceil_mode"]:
        rounded_up = (extent + reach + 2 * stride - 1) // stride
        starting_inside = (extent + before + stride - 1) // stride
        count = torch.sym_max(count, torch.sym_min(rounded_up, starting_inside))
    return count if reach + stride >= 0 else torch.sym_max(count, 0)


def _forward_extent(extent: Any, axis: int, arguments: Arguments, planned: Plan) -> Any:
    """The plan's rule for one axis, in arithmetic that also takes symbols and adds no guard."""
    layout = arguments["layout"].upper()
    spatial = spatial_axes(layout)
    if "window" in arguments:
        return _pooled_extent(extent, axis, arguments, planned)
    if "block" in arguments:
        block, deepens = arguments["block"], planned.op == "space_to_depth"
        if layout[axis] == "C":
            volume = block ** len(spatial)
            return extent * volume if deepens else extent // volume
        return extent if axis not in spatial else extent // block if deepens else extent * block
    if axis in spatial:
        sizes = next((arguments[name] for name in _SIZES if name in arguments), [1])
        return sizes[spatial.index(axis) if len(sizes) > 1 else 0]
    return arguments["boxes"].shape[0] if "boxes" in arguments and layout[axis] == "N" else extent


def _output_shape(custom: CustomOp, arguments: Arguments, planned: Plan) -> tuple[Any, ...]:
    shape = input_shape_of(arguments)
    if custom.op == "crop_and_resize_grad_boxes":
        return tuple(arguments["boxes"].shape)
    if "dy" in arguments:
        return tuple(shape)
    if "window" in arguments and not any(map(_is_symbolic, shape)):
        return planned.output_shape
    return tuple(
        _forward_extent(extent, axis, arguments, planned) for axis, extent in enumerate(shape)
    )


def outputs_of(custom: CustomOp, arguments: Arguments, planned: Plan) -> list[Operand]:
    """The arguments' tensors are operands here."""
    first = arguments[custom.tensors[0]]
    shape, dtype = _output_shape(custom, arguments, planned), first.dtype
    innermost = innermost_channels(first.shape, first.strides, arguments["layout"])
    if custom.op == "crop_and_resize_grad_boxes":
        innermost, dtype = None, dtype if dtype == torch.float64 else torch.float32
    elif custom.op == "crop_and_resize" and not dtype.is_floating_point:
        dtype = torch.float32
    result = Operand(shape, dense_strides(shape, innermost), dtype, first.device)
    return [result, result._replace(dtype=torch.int64)] if custom.returns_indices else [result]
