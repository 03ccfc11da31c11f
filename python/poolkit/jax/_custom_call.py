"""Emits the custom call that adapters/xla/call.h reads, in a form that XLA can partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.extend.mlir
import numpy as np
from jax.extend.mlir.dialects import sdy, stablehlo
from jax.interpreters import mlir

from .._base.xla import TARGET
from .._plan import Plan


@dataclass(frozen=True)
class CustomCall:
    """A plan, and how the operands' axes relate to it."""

    plan: Plan
    independent: Sequence[int]
    """The axes, in rising order, along which the call can be split among devices."""
    looped: int = 0
    """The plan runs once for each index of this many leading axes."""
    merged: int = 0
    """This many leading axes are the plan's first."""

    def emit(self, context: Any, operands: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        """Lowers the call on those values, for results of those tensor types."""
        attributes = {
            "problem": str(self.plan),
            "looped": np.int64(self.looped),
            "merged": np.int64(self.merged),
        }
        count = len(self.independent) if _may_be_partitioned(context) else 0
        if list(self.independent[:count]) == list(range(count)):
            return _emit(context, operands, results, count, attributes)

        # XLA splits only leading axes. With a layout that undoes it, a transpose need move no data.
        others = (axis for axis in range(results[0].rank) if axis not in self.independent)
        forth = [*self.independent, *others]
        back = np.argsort(forth).astype(np.int64)
        operands = [stablehlo.transpose(value, forth) for value in operands]
        results = [
            tensor_type([kind.shape[axis] for axis in forth], kind.element_type) for kind in results
        ]
        values = _emit(context, operands, results, count, attributes | {"order": back})
        return [stablehlo.transpose(value, back.tolist()) for value in values]


def tensor_type(shape: Sequence[int], element: Any) -> Any:
    """MLIR's type for an array, whose element type is MLIR's or a dtype."""
    if not isinstance(element, mlir.ir.Type):
        element = mlir.dtype_to_ir_type(np.dtype(element))
    return mlir.ir.RankedTensorType.get(list(shape), element)


def as_result(context: Any, value: Any) -> list[Any]:
    """What a lowering rule returns: the value, with any sharding that its type states."""
    return [jax.extend.mlir.lower_with_sharding_in_types(context, value, context.avals_out[0])]


def sharded_axes(aval: Any) -> set[int]:
    """The axes that a type states to be sharded, as it does on a mesh with explicit axes."""
    return {axis for axis, names in enumerate(aval.sharding.spec) if names is not None}


def _may_be_partitioned(context: Any) -> bool:
    devices = context.module_context.axis_context
    if isinstance(devices, mlir.SPMDAxisContext):  # Under shard_map.
        return set(devices.manual_axes) != set(devices.mesh.axis_names)
    return getattr(devices, "num_devices", None) != 1


def _emit(
    context: Any,
    operands: Sequence[Any],
    results: Sequence[Any],
    split_axes: int,
    attributes: dict[str, Any],
) -> list[Any]:
    inputs = [value.type for value in operands]

    def layouts(kinds: Sequence[Any]) -> list[list[int]]:
        orders = (attributes.get("order", range(kind.rank)) for kind in kinds)
        return [[int(axis) for axis in reversed(order)] for order in orders]

    extras = {}
    if split_axes:
        extras["mhlo.frontend_attributes"] = mlir.ir_attribute({"num_batch_dims": str(split_axes)})
        if jax.config.jax_use_shardy_partitioner:
            extras["sdy.sharding_rule"] = _sharding_rule(inputs, results, split_axes)
    rule = jax.ffi.ffi_lowering(
        TARGET,
        result_types=list(results),
        extra_attributes=extras,
        operand_layouts=layouts(inputs),
        result_layouts=layouts(results),
    )
    # JAX takes the shapes from the context, and the primitive's own need not be the call's.
    stand_ins = context.replace(avals_in=_shapes_of(inputs), avals_out=_shapes_of(results))
    return list(rule(stand_ins, *operands, **attributes))


def _shapes_of(kinds: Sequence[Any]) -> list[Any]:
    return [jax.core.ShapedArray(tuple(kind.shape), np.dtype(bool)) for kind in kinds]


def _sharding_rule(inputs: Sequence[Any], results: Sequence[Any], split_axes: int) -> Any:
    """Tells Shardy that the leading axes of all tensors go together, and no others do."""
    sizes = list(results[0].shape[:split_axes])

    def mapping(kind: Any) -> Any:
        own = range(len(sizes), len(sizes) + kind.rank - split_axes)
        sizes.extend(kind.shape[split_axes:])
        factors = [sdy.DimMappingAttr.get([factor]) for factor in (*range(split_axes), *own)]
        return sdy.TensorMappingAttr.get(factors)

    mappings = [[mapping(kind) for kind in kinds] for kinds in (inputs, results)]
    return sdy.OpShardingRuleAttr.get(sizes, *mappings, is_custom=True)
