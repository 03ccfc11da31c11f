"""The signatures of the custom ops in `torch.ops.poolkit`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

Arguments = dict[str, Any]
"""A custom op's arguments by name, tensors too."""

# `margins` has a before and an after for each axis, and is empty if `padding` names a mode.
_WINDOW = (
    *("str layout", "int[] window", "int[] strides", "str padding", "int[] margins"),
    *("int[] dilation", "bool ceil_mode"),
)
_AVERAGE = (*_WINDOW, "bool count_include_pad", "int? divisor")
_GLOBAL = ("str layout",)
_BINS = ("str layout", "SymInt[] output_size")
_BLOCKS = ("str layout", "int block", "str mode")
_ROI = (
    *_BINS,
    "bool aligned",
    "float spatial_scale",
    "int sampling_ratio",
    "str mode",
    "bool check",
)
_CROP = (
    "str layout",
    "SymInt[] crop_size",
    "str method",
    "float extrapolation_value",
    "bool check",
)
_BOXES = ("boxes", "box_indices")
_SHAPE = "SymInt[] input_shape"


@dataclass(frozen=True)
class CustomOp:
    """Its arguments have the names that poolkit's function gives them, and tensors come first."""

    name: str
    op: str
    """poolkit's name for it."""
    tensors: tuple[str, ...]
    options: tuple[str, ...]
    """The type and the name of each."""

    @cached_property
    def returns_indices(self) -> bool:
        return self.name.endswith("_with_indices")

    @cached_property
    def option_names(self) -> list[str]:
        return [option.split()[1] for option in self.options]

    @cached_property
    def argument_names(self) -> list[str]:
        return [*self.tensors, *self.option_names]

    @property
    def schema(self) -> str:
        arguments = ", ".join([*(f"Tensor {name}" for name in self.tensors), *self.options])
        results = "(Tensor, Tensor)" if self.returns_indices else "Tensor"
        return f"{self.name}({arguments}) -> {results}"

    @cached_property
    def overload(self) -> Any:
        return getattr(torch.ops.poolkit, self.name).default


def _op(op: str, tensors: tuple[str, ...], options: tuple[str, ...], name: str = "") -> CustomOp:
    return CustomOp(name or op, op, tensors, options)


def _all_ops() -> Iterator[CustomOp]:
    options: tuple[str, ...]
    for op, options in (
        *(("max_pool", _WINDOW), ("min_pool", _WINDOW)),
        *(("adaptive_max_pool", _BINS), ("global_max_pool", _GLOBAL)),
    ):
        yield _op(op, ("x",), options)
        yield _op(f"{op}_grad", ("x", "dy"), options)
        if options is not _GLOBAL:
            yield _op(op, ("x",), options, f"{op}_with_indices")
    yield _op("max_pool_grad_grad", ("x", "ddx"), _WINDOW)
    for op, options in (
        *(("avg_pool", _AVERAGE), ("adaptive_avg_pool", _BINS), ("global_avg_pool", _GLOBAL)),
    ):
        yield _op(op, ("x",), options)
        yield _op(f"{op}_grad", ("dy",), (_SHAPE, *options))
    yield _op("depth_to_space", ("x",), _BLOCKS)
    yield _op("space_to_depth", ("x",), _BLOCKS)
    yield _op("roi_align", ("x", *_BOXES), _ROI)
    yield _op("roi_align_grad", ("dy", *_BOXES), (_SHAPE, *_ROI), "roi_align_avg_grad")
    yield _op("roi_align_grad", ("x", "dy", *_BOXES), _ROI, "roi_align_max_grad")
    yield _op("crop_and_resize", ("x", *_BOXES), _CROP)
    yield _op("crop_and_resize_grad_image", ("dy", *_BOXES), (_SHAPE, *_CROP))
    yield _op("crop_and_resize_grad_boxes", ("x", "dy", *_BOXES), _CROP)


CUSTOM_OPS = {custom.name: custom for custom in _all_ops()}


def apply(name: str, arguments: Arguments, **changes: Any) -> Any:
    """Calls a custom op with those of the arguments that it takes."""
    custom, given = CUSTOM_OPS[name], arguments | changes
    return custom.overload(*(given[argument] for argument in custom.argument_names))
