"""The one primitive behind the functions: its types, and what `vmap` makes of it."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, xla

from .._base.errors import UnsupportedError, refusal
from ._custom_call import sharded_axes
from ._problem import Form, Problem

primitive = Primitive("poolkit")


def bind(problem: Problem, *operands: Any) -> Any:
    """`Form` lists the operands."""
    return primitive.bind(*operands, problem=problem)


def define() -> None:
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))
    primitive.def_abstract_eval(_result_type)
    batching.fancy_primitive_batchers[primitive] = _batch


def _result_dtype(avals: Sequence[Any], problem: Problem) -> Any:
    if problem.form is Form.BOX_GRADIENT:
        return avals[-2].dtype
    if problem.form is Form.ARGMAX:
        return jax.dtypes.canonicalize_dtype(jnp.int64)
    if problem.op == "crop_and_resize" and jnp.issubdtype(problem.dtype, jnp.integer):
        return jnp.dtype(jnp.float32)
    return problem.dtype


def _result_type(*avals: Any, problem: Problem) -> Any:
    for aval in avals:
        if whole := sharded_axes(aval) - set(problem.independent):
            message = (
                f"must not be sharded along axis {min(whole)} but one is {aval.str_short()}. "
                "Reshard it, or give each device its own problem with vmap or shard_map"
            )
            raise refusal(problem.op, "operands", message, UnsupportedError)
    first = avals[0]
    shape = (*first.shape[: problem.mapped], *problem.result_shape)
    # The last operand, unlike the first, never has more axes than the result.
    sharding = avals[-1].sharding
    dtype = _result_dtype(avals, problem)
    return first.update(shape=shape, dtype=dtype, sharding=sharding, weak_type=False)


def _batch(
    mapping: Any, operands: Sequence[Any], axes: Sequence[int | None], *, problem: Problem
) -> tuple[Any, int | None]:
    if all(axis is None for axis in axes):
        return bind(problem, *operands), None
    box_axes = _box_axes(problem)
    shares_images = box_axes and all(
        axis is None for axis, box_axis in zip(axes, box_axes, strict=False) if box_axis is None
    )
    if shares_images and mapping.explicit_mesh_axis is None:
        return _batch_as_more_boxes(mapping.size, operands, axes, problem)
    stacked = [
        batching.bdim_at_front(operand, axis, mapping.size, mapping.explicit_mesh_axis)
        for operand, axis in zip(operands, axes, strict=True)
    ]
    return bind(problem.but(mapped=problem.mapped + 1), *stacked), 0


def _box_axes(problem: Problem) -> list[int | None]:
    """Where each operand, and then the result, counts its boxes. None stands for images.

    It is empty unless the result has something for each box.
    """
    if not problem.has_boxes:
        return []
    rows, crops = problem.mapped, problem.mapped + problem.layout.index("N")
    forms: dict[Form, list[int | None]] = {
        Form.VALUE: [None, rows, rows, crops],
        Form.TANGENT: [None, None, rows, rows, crops],
        Form.BOX_TANGENT: [rows, None, rows, rows, crops],
        Form.BOX_GRADIENT: [crops, None, rows, rows, rows],
    }
    return forms.get(problem.form, [])


def _batch_as_more_boxes(
    size: int, operands: Sequence[Any], axes: Sequence[int | None], problem: Problem
) -> tuple[Any, int]:
    """Spares a copy of the images for each mapped index."""
    *box_axes, result_axis = _box_axes(problem)
    assert result_axis is not None
    assert problem.box_count is not None

    def joined(operand: Any, axis: int | None, box_axis: int | None) -> Any:
        if box_axis is None:
            return operand
        beside = jnp.moveaxis(batching.bdim_at_front(operand, axis, size), 0, box_axis)
        return jax.lax.collapse(beside, box_axis, box_axis + 2)

    larger = problem.but(box_count=size * problem.box_count)
    result = bind(larger, *map(joined, operands, axes, box_axes))
    before, after = result.shape[:result_axis], result.shape[result_axis + 1 :]
    return result.reshape(*before, size, problem.box_count, *after), result_axis
