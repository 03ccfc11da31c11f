"""The signatures of the custom ops in `torch.ops.poolkit`, made from the op table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from .. import _core

Arguments = dict[str, Any]
"""A custom op's arguments by name, tensors too."""

# The ops that have a function in _functions.py. Their gradients become custom ops too.
_FORWARD_OPS = (
    *("max_pool", "min_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"),
    *("global_max_pool", "global_avg_pool", "depth_to_space", "space_to_depth"),
    *("roi_align", "crop_and_resize"),
)

# Exported programs depend on the schemas, so an option that is missing here keeps its default.
_OPTION_TYPES = {
    **dict.fromkeys(("layout", "padding", "mode", "method"), "str"),
    **dict.fromkeys(("window", "strides", "dilation"), "int[]"),
    **dict.fromkeys(("output_size", "crop_size"), "SymInt[]"),
    **dict.fromkeys(("ceil_mode", "count_include_pad", "aligned"), "bool"),
    **dict.fromkeys(("block", "sampling_ratio"), "int"),
    **dict.fromkeys(("spatial_scale", "extrapolation_value"), "float"),
    "divisor": "int?",
}


@dataclass(frozen=True)
class CustomOp:
    """Its arguments have the names that poolkit's function gives them, and tensors come first."""

    name: str
    op: str
    """poolkit's name for it."""
    tensors: tuple[str, ...]
    options: tuple[str, ...]
    """The type and the name of each."""

    @property
    def row(self) -> _core.OpRow:
        return _core.ops[self.op]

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


def _options_of(row: _core.OpRow) -> Iterator[str]:
    for name in row.options:
        if name in _OPTION_TYPES:
            yield f"{_OPTION_TYPES[name]} {name}"
        if name == "padding":
            # A before and an after for each axis, or none if `padding` names a mode.
            yield "int[] margins"
    if row.family == "boxes":
        yield "bool check"


def _custom_ops_of(row: _core.OpRow) -> Iterator[CustomOp]:
    tensors = tuple(tensor.name for tensor in row.inputs if not tensor.optional)
    options = tuple(_options_of(row))
    with_shape = ("SymInt[] input_shape", *options)
    if row.name == "roi_align_grad":
        # The gradient of an average reads only the shape of x, so autograd need not keep x.
        yield CustomOp("roi_align_avg_grad", row.name, tensors[1:], with_shape)
        yield CustomOp("roi_align_max_grad", row.name, tensors, options)
        return
    yield CustomOp(row.name, row.name, tensors, with_shape if row.takes_input_shape else options)
    if "return_indices" in row.options:
        yield CustomOp(f"{row.name}_with_indices", row.name, tensors, options)


CUSTOM_OPS = {
    custom.name: custom
    for row in _core.ops.values()
    if (row.forward or row.name) in _FORWARD_OPS
    for custom in _custom_ops_of(row)
}


def apply(name: str, arguments: Arguments, **changes: Any) -> Any:
    """Calls a custom op with those of the arguments that it takes."""
    custom, given = CUSTOM_OPS[name], arguments | changes
    return custom.overload(*(given[argument] for argument in custom.argument_names))
