"""Forward-mode derivatives for which poolkit has no kernel. A first `grad` needs none of them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .._base.errors import UnsupportedError, refusal
from ._primitive import bind
from ._problem import Form, Problem


def tangent(problem: Problem, *operands: Any) -> Any:
    """The result of `Form.TANGENT` or `Form.BOX_TANGENT`."""
    if problem.form is Form.BOX_TANGENT:
        return crop_derivative(problem, *operands)
    function = _at_largest_samples if problem.has_boxes else _at_largest_elements
    return _for_each_mapped(function, problem)(*operands)


def crop_derivative(problem: Problem, *operands: Any) -> Any:
    """Any derivative of a bilinear crop, in ops that JAX can differentiate again."""
    return _for_each_mapped(_crop_derivative, problem)(*operands)


def _for_each_mapped(function: Callable[..., Any], problem: Problem) -> Callable[..., Any]:
    function = functools.partial(function, problem.but(mapped=0))
    for _ in range(problem.mapped):
        function = jax.vmap(function)
    return function


def _at_largest_elements(problem: Problem, dx: Any, x: Any) -> Any:
    spatial = [axis for axis, letter in enumerate(problem.layout) if letter not in "NC"]
    first = x.ndim - len(spatial)
    last = range(first, x.ndim)
    argmax = jnp.moveaxis(bind(problem.but(form=Form.ARGMAX), x), spatial, last)
    size = math.prod(x.shape[axis] for axis in spatial)
    if size > jnp.iinfo(argmax.dtype).max:
        message = f"has planes of {size} elements, whose tangent needs jax_enable_x64"
        raise refusal(problem.op, "x", message, UnsupportedError)
    if size == 0:
        return jnp.moveaxis(jnp.zeros_like(argmax, dx.dtype), last, spatial)
    planes = lax.collapse(jnp.moveaxis(dx, spatial, last), first)
    chosen = jnp.take_along_axis(planes, lax.collapse(argmax, first), -1, mode="promise_in_bounds")
    return jnp.moveaxis(chosen.reshape(argmax.shape), last, spatial)


def _at_largest_samples(problem: Problem, dx: Any, x: Any, *boxes: Any) -> Any:
    """The largest sample of a bin is a maximum over finer bins of one sample each."""
    ratio = problem["sampling_ratio"]
    if problem["mode"] != "max" or not ratio:
        message = (
            'must be "avg", or "max" with a sampling_ratio, for forward-mode and higher derivatives'
        )
        raise refusal(problem.op, "mode", message, UnsupportedError)
    axes = zip(problem.result_shape, problem.layout, strict=True)
    bins = [extent for extent, letter in axes if letter in "HW"]
    finer = tuple(ratio * count for count in bins)
    sampling = problem.but(form=Form.VALUE).with_options(
        mode="avg", sampling_ratio=1, output_size=finer
    )
    options = (("layout", problem.layout), ("output_size", tuple(bins)))
    pooling = Problem("adaptive_max_pool", sampling.result_shape, problem.dtype, options)
    return _at_largest_elements(pooling, bind(sampling, dx, *boxes), bind(sampling, x, *boxes))


def _crop_derivative(problem: Problem, linear: Any, *fixed: Any) -> Any:
    *images, boxes, box_indices = fixed
    crop = functools.partial(_crop, problem, box_indices)
    if problem.form is Form.GRADIENT:
        zeros = jnp.zeros_like(linear, shape=problem.shape)
        return jax.vjp(lambda x: crop(x, boxes), zeros)[1](linear)[0]
    crop_of_boxes = functools.partial(crop, *images)
    if problem.form is Form.BOX_TANGENT:
        return jax.jvp(crop_of_boxes, (boxes,), (linear,))[1]
    return jax.vjp(crop_of_boxes, boxes)[1](linear)[0]


def _crop(problem: Problem, box_indices: Any, x: Any, boxes: Any) -> Any:
    """A bilinear crop, with zeros for the samples that are constants."""
    layout = problem.layout
    order = [layout.index(letter) for letter in "NHWC" if letter in layout]
    dtype = x.dtype if jnp.issubdtype(x.dtype, jnp.floating) else jnp.float32
    if x.size == 0:
        return jnp.zeros_like(x, dtype, problem.forward.output_shape)
    images = x.transpose(order) if "C" in layout else x.transpose(order)[..., None]
    precise = jnp.float64 if dtype == jnp.float64 else jnp.float32
    is_good = (box_indices >= 0) & (box_indices < len(images)) & jnp.isfinite(boxes).all(axis=1)
    corners = jnp.where(is_good[:, None], boxes, -1).astype(jax.dtypes.canonicalize_dtype(float))

    def taps(axis: int) -> tuple[Any, Any, Any, Any]:
        """Each sample's two pixels, the second one's weight, and whether the sample is inside."""
        count, end = problem.forward.output_shape[order[axis + 1]], images.shape[axis + 1] - 1
        start, stop = corners[:, axis, None] * end, corners[:, axis + 2, None] * end
        steps = jnp.arange(count, dtype=corners.dtype)[None]
        point = start + (stop - start) * steps / (count - 1) if count > 1 else (start + stop) / 2
        # Rounding must not push a sample of a box that is on the image off it.
        is_on_image = (jnp.minimum(start, stop) >= 0) & (jnp.maximum(start, stop) <= end)
        is_inside = is_good[:, None] & (is_on_image | ((point >= 0) & (point <= end)))
        clipped = jnp.clip(lax.stop_gradient(point), 0, end)
        low, high = jnp.floor(clipped), jnp.ceil(clipped)
        weight = jnp.where(is_inside, point - low, 0).astype(precise)
        return low.astype(int), high.astype(int), weight, is_inside

    (top, bottom, down, has_row), (left, right, across, has_column) = taps(0), taps(1)
    is_inside = has_row[:, :, None, None] & has_column[:, None, :, None]

    def pixels(rows: Any, columns: Any) -> Any:
        found = images[box_indices[:, None, None], rows[:, :, None], columns[:, None]]
        return jnp.where(is_inside, found.astype(precise), 0)

    def along(rows: Any) -> Any:
        first = pixels(rows, left)
        return first + (pixels(rows, right) - first) * across[:, None, :, None]

    crops = (along(top) + (along(bottom) - along(top)) * down[:, :, None, None]).astype(dtype)
    crops = crops if "C" in layout else crops[..., 0]
    return crops.transpose([order.index(axis) for axis in range(len(order))])
