"""The functions that JAX has no primitive for. Their arguments are those of poolkit's own."""

import functools
from typing import Any, SupportsFloat, SupportsIndex

import jax
import jax.numpy as jnp
import numpy as np

from .._base.errors import UnsupportedError, refusal
from .._base.types import PerAxis
from .._plan import plan
from . import _derivatives, _lowering, _primitive, _runtime
from ._problem import Problem


def depth_to_space(x: Any, block: SupportsIndex, *, layout: str, mode: str = "DCR") -> Any:
    """`poolkit.depth_to_space`, for use under JAX's transformations."""
    return _apply("depth_to_space", x, None, block=block, layout=layout, mode=mode)


def space_to_depth(x: Any, block: SupportsIndex, *, layout: str, mode: str = "DCR") -> Any:
    """`poolkit.space_to_depth`, for use under JAX's transformations."""
    return _apply("space_to_depth", x, None, block=block, layout=layout, mode=mode)


def adaptive_avg_pool(x: Any, output_size: PerAxis, *, layout: str) -> Any:
    """`poolkit.adaptive_avg_pool`, for use under JAX's transformations."""
    return _apply("adaptive_avg_pool", x, None, output_size=output_size, layout=layout)


def adaptive_max_pool(x: Any, output_size: PerAxis, *, layout: str) -> Any:
    """`poolkit.adaptive_max_pool`, for use under JAX's transformations."""
    return _apply("adaptive_max_pool", x, None, output_size=output_size, layout=layout)


def crop_and_resize(
    x: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: PerAxis,
    *,
    layout: str,
    method: str = "bilinear",
    extrapolation_value: SupportsFloat = 0.0,
) -> Any:
    """`poolkit.crop_and_resize`, differentiable in `x` and in `boxes`.

    A box whose index is out of range, or that is not finite, gives zeros and no gradient.
    """
    return _apply(
        "crop_and_resize",
        x,
        (boxes, box_indices),
        crop_size=crop_size,
        layout=layout,
        method=method,
        extrapolation_value=extrapolation_value,
    )


def roi_align(
    x: Any,
    boxes: Any,
    box_indices: Any,
    output_size: PerAxis,
    *,
    layout: str,
    aligned: bool,
    spatial_scale: SupportsFloat = 1.0,
    sampling_ratio: SupportsIndex = 0,
    mode: str = "avg",
) -> Any:
    """`poolkit.roi_align`, differentiable in `x`. The boxes are constants, as in torchvision.

    A box whose index is out of range, or that is not finite, gives zeros and no gradient.
    """
    return _apply(
        "roi_align",
        x,
        (boxes, box_indices),
        output_size=output_size,
        layout=layout,
        aligned=aligned,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        mode=mode,
    )


@functools.cache
def _define() -> None:
    _runtime.prepare()
    for module in (_primitive, _derivatives, _lowering):
        module.define()


def _apply(op: str, x: Any, boxes: tuple[Any, Any] | None, **options: Any) -> Any:
    _define()
    x = _array(x)
    if not isinstance(x.dtype, np.dtype) or jax.dtypes.itemsize_bits(x.dtype) % 8:
        message = f"must be plain data of whole bytes but is {x.dtype}"
        raise refusal(op, "dtype", message, UnsupportedError)
    operands = [x, *(_read_boxes(op, *boxes) if boxes else ())]
    checked = plan(op, x.shape, x.dtype, other_shape=boxes and operands[1].shape, **options)
    box_count = len(operands[1]) if boxes else None
    if boxes:
        operands[2] = _one_for_each_box(op, operands[2], len(operands[1]))
    # The plan has each option in one spelling, and of plain types.
    spelled = checked._native.options | {"layout": options["layout"].upper().replace("L", "W")}
    frozen = tuple(spelled.items())
    return _primitive.bind(Problem(op, x.shape, x.dtype, frozen, box_count), *_vary_alike(operands))


def _array(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else jnp.asarray(value)


def _read_boxes(op: str, boxes: Any, box_indices: Any) -> tuple[Any, Any]:
    if isinstance(boxes, list | tuple):
        boxes = jnp.asarray(boxes, float) if boxes else jnp.zeros((0, 4))
    if isinstance(box_indices, list | tuple) and not box_indices:
        box_indices = jnp.zeros(0, int)
    boxes, box_indices = _array(boxes), _array(box_indices)
    if boxes.dtype not in (jnp.float16, jnp.bfloat16, jnp.float32, jnp.float64):
        raise refusal(op, "boxes", f"must be of a floating type but are {boxes.dtype}")
    if box_indices.dtype not in (jnp.int32, jnp.int64):
        raise refusal(op, "box_indices", f"must be int32 or int64 but are {box_indices.dtype}")
    return boxes, box_indices


def _one_for_each_box(op: str, box_indices: Any, count: int) -> Any:
    if box_indices.shape not in ((), (count,)):
        message = f"must have the shape [{count}] but has {list(box_indices.shape)}"
        raise refusal(op, "box_indices", message)
    return jnp.broadcast_to(box_indices, (count,))


def _vary_alike(operands: list[Any]) -> list[Any]:
    """Under `shard_map`, an operand that all devices share must get the sum of their gradients."""
    varying = [jax.typeof(operand).manual_axis_type.varying for operand in operands]
    every = frozenset().union(*varying)
    return [
        operand if own == every else jax.lax.pcast(operand, tuple(every - own), to="varying")
        for operand, own in zip(operands, varying, strict=True)
    ]
