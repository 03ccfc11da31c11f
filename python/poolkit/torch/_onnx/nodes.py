"""A call of a custom op in ONNX's layout, and how each of PyTorch's two exporters takes a node."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch

from ..._base.errors import UnsupportedError
from .._native import Operand
from .._results import outputs_of, plan_for, spatial_axes
from .._schemas import CustomOp

Attributes = dict[str, Any]

_ATTRIBUTE_SUFFIXES = {str: "s", float: "f"}


def _operand(tensor: Any) -> Operand:
    with warnings.catch_warnings():
        # TorchScript's tracer gives extents as tensors. They become attributes only where
        # `Call.fix_extents` has checked them.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        shape = tuple(int(e) if isinstance(e, torch.Tensor) else e for e in tensor.shape)
    return Operand(shape, (0,) * len(shape), tensor.dtype, tensor.device)


class Call:
    """It has passed the op's own checks."""

    def __init__(self, custom: CustomOp, values: Sequence[Any]) -> None:
        self.op, self.returns_indices = custom.op, custom.returns_indices
        self.arguments = dict(zip(custom.argument_names, values, strict=True))
        described = self.arguments | {n: _operand(self.arguments[n]) for n in custom.tensors}
        planned = plan_for(custom, described)
        self.layout = self.arguments["layout"].upper()
        self.spatial = spatial_axes(self.layout)
        if "boxes" in self.arguments:
            self.spatial.sort(key=lambda axis: self.layout[axis] != "H")
        self._order = [self.layout.index(a) for a in "NC" if a in self.layout] + self.spatial
        self._missing = [axis for axis, letter in enumerate("NC") if letter not in self.layout]
        self._custom, self._described = custom, described
        self._result_shape = outputs_of(custom, described, planned)[0].shape
        self._why_fixed: str | None = None

    def refusal(self, reason: str) -> UnsupportedError:
        return UnsupportedError(f"{self.op} cannot be exported to ONNX: {reason}", self.op)

    def to_onnx_layout(self, x: Any) -> Any:
        x = x if self._order == sorted(self._order) else x.permute(self._order)
        for axis in self._missing:
            x = x.unsqueeze(axis)
        return x

    def from_onnx_layout(self, y: Any) -> Any:
        for axis in reversed(self._missing):
            y = y.squeeze(axis)
        back = [self._order.index(axis) for axis in range(len(self._order))]
        return y if back == sorted(back) else y.permute(back)

    @property
    def result_shape(self) -> list[Any]:
        """In ONNX's layout."""
        shape = [self._result_shape[axis] for axis in self._order]
        for axis in self._missing:
            shape.insert(axis, 1)
        return shape

    def padding(self) -> Sequence[tuple[int, int]]:
        """For each of the tensor's axes, taking 1 for a dynamic extent. An empty axis has none."""
        x = self._described["x"]
        shape = tuple(extent if isinstance(extent, int) else 1 for extent in x.shape)
        return plan_for(self._custom, self._described | {"x": x._replace(shape=shape)}).padding

    def fix_extents(self, what: str) -> list[int]:
        """The input's spatial extents, for an attribute that depends on them."""
        self._why_fixed = f"{what} must be constant, so the spatial extents cannot be dynamic"
        extents = [self._described["x"].shape[axis] for axis in self.spatial]
        if not all(isinstance(extent, int) for extent in extents):
            raise self.refusal(self._why_fixed)
        return extents

    def node(self, op_type: str, inputs: Sequence[Any], attributes: Attributes) -> list[Any]:
        """Adds the node that gives the call's results, and gives stand-ins for them."""
        dtypes = [inputs[0].dtype, torch.int64][: 1 + self.returns_indices]
        if torch.jit.is_tracing():
            results = self._traced_function(op_type, attributes, dtypes).apply(*inputs)
            return list(results) if self.returns_indices else [results]
        shapes = [self.result_shape] * len(dtypes)
        add = torch.onnx.ops.symbolic_multi_out
        return list(add(op_type, inputs, attributes, dtypes=dtypes, shapes=shapes))

    def _traced_function(self, op_type: str, attributes: Attributes, dtypes: list[Any]) -> Any:
        """For the exporter that is built on TorchScript."""

        def forward(ctx: Any, x: Any, *others: Any) -> Any:
            results = tuple(x.new_zeros(self.result_shape, dtype=dtype) for dtype in dtypes)
            return results if self.returns_indices else results[0]

        def symbolic(graph: Any, x: Any, *others: Any) -> Any:
            if self._why_fixed and None in (x.type().varyingSizes() or [None] * 3)[2:]:
                raise self.refusal(self._why_fixed)
            typed = {
                f"{name}_{_ATTRIBUTE_SUFFIXES.get(type(value), 'i')}": value
                for name, value in attributes.items()
            }
            return graph.op(op_type, x, *others, outputs=len(dtypes), **typed)

        methods = {"forward": staticmethod(forward), "symbolic": staticmethod(symbolic)}
        return type(op_type, (torch.autograd.Function,), methods)
