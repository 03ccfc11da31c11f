"""Pooling a picture with alpha, so that its clear pixels lend no colour.

Alpha itself is pooled like any other channel.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core
from .._base.types import Options

Runner = Callable[[poolkit.Plan, NDArray[Any]], Any]
"""Runs a plan on this first array and on the command's others."""


def _reduction_of(plan: poolkit.Plan) -> str | None:
    """How the op combines pixels, or None if it only moves them."""
    row = _core.ops[plan.op]
    if row.family == "boxes":
        # Even a maximum is taken over samples, which are interpolated between pixels.
        return "average"
    reduction: str | None = plan._native.options.get("reducer", row.reduction)
    return reduction


def _channel(array: NDArray[Any], axis: int, alpha: int) -> NDArray[Any]:
    """A view that broadcasts against `array`."""
    return array[(slice(None),) * axis + (slice(alpha, alpha + 1),)]


def _with_clear_colours(array: NDArray[Any], axis: int, alpha: int, value: Any) -> NDArray[Any]:
    opacity = _channel(array, axis, alpha)
    result = np.where(opacity == 0, np.array(value).astype(array.dtype), array)
    _channel(result, axis, alpha)[...] = opacity
    return result


def _min_or_max(
    run: Runner, plan: poolkit.Plan, x: NDArray[Any], axis: int, alpha: int, is_max: bool
) -> Any:
    """A clear pixel never wins a maximum. It makes a minimum clear, which then has no colour."""
    if is_max:
        lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
        x = _with_clear_colours(x, axis, alpha, False if x.dtype == bool else lowest)
    result = run(plan, x)
    values = result[0] if isinstance(result, tuple) else result
    values[...] = _with_clear_colours(values, axis, alpha, 0)
    return result


def _weighted(run: Runner, plan: poolkit.Plan, x: NDArray[Any], axis: int, alpha: int) -> Any:
    """Colours are premultiplied by alpha, pooled, and divided by the pooled alpha."""
    op, _, _, other_shape, options = _core.parse(str(plan))
    opacity = _channel(x, axis, alpha)
    mixes_in_padding = op == "roi_align" or options.get("count_include_pad")
    result = run(plan, x)
    if opacity.min() == opacity.max() != 0 and not mixes_in_padding:
        return result

    # In float64 the products of 16-bit values are exact.
    wide = poolkit.plan(op, x.shape, "float64", other_shape=other_shape, **options)
    premultiplied = _with_clear_colours(x, axis, alpha, 0).astype(np.float64, copy=False)
    premultiplied *= opacity.astype(np.float64)
    _channel(premultiplied, axis, alpha)[...] = opacity
    colours = run(wide, premultiplied)
    del premultiplied
    weights = _channel(colours, axis, alpha).copy()
    colours /= np.where(weights == 0, 1, weights)
    if _reduction_of(plan) in ("lp", "sum") or options.get("divisor"):
        colours *= run(wide, np.ones(x.shape))  # The division made a mean of what is to be a sum.
    if options.get("extrapolation_value"):
        is_outside = run(wide, np.zeros(x.shape)) != 0
        colours[is_outside] = options["extrapolation_value"]

    if result.dtype.kind in "iu":
        # The first rounding restores ties that the division missed. Sums wrap, as the op's do.
        colours = np.rint(colours.round(9)).astype(np.int64)
    pooled_opacity = _channel(result, axis, alpha).copy()
    result[...] = colours.astype(result.dtype)
    _channel(result, axis, alpha)[...] = pooled_opacity
    return result


def run_with_alpha(run: Runner, plan: poolkit.Plan, x: NDArray[Any], axis: int, alpha: int) -> Any:
    """The plan's result for a picture whose channels, along `axis`, it keeps apart."""
    if (reduction := _reduction_of(plan)) is None:
        return run(plan, x)
    with np.errstate(all="ignore"):  # As in the ops, infinities and NaN are values like any other.
        if reduction in ("max", "min"):
            return _min_or_max(run, plan, x, axis, alpha, reduction == "max")
        return _weighted(run, plan, x, axis, alpha)


def filter_with_alpha(
    run: Callable[[Any, Options], Any], x: NDArray[Any], options: Options, alpha: int
) -> NDArray[Any]:
    """A filter's result for a picture whose channels, which are last, it keeps apart."""
    axis = x.ndim - 1
    opacity, result = _channel(x, axis, alpha), run(x, options)
    if options["reducer"] != "mean" or options.get("missing") is not None:
        is_clear = np.broadcast_to(opacity == 0, x.shape)
        colours = run(np.ma.MaskedArray(x, is_clear), options).data if is_clear.any() else result
    elif opacity.min() == opacity.max() and "constant" not in options.get("border", ()):
        colours = result
    else:
        wide: Options = options | {"result_dtype": "float64"}
        weights = run(opacity.astype(np.float64), wide)
        if "fill" in wide:
            wide["fill"] **= 2  # Beyond the border, it is the opacity too.
        sums = run(_with_clear_colours(x, axis, alpha, 0) * opacity.astype(np.float64), wide)
        means = sums / np.where(weights == 0, 1, weights)
        # The first rounding restores ties that the division missed.
        means = means.round(9) if result.dtype.kind in "iu" else means
        colours = poolkit.block_reduce(
            means, "max", 1, dtype=result.dtype, out=np.empty_like(result)
        )
    _channel(colours, axis, alpha)[...] = _channel(result, axis, alpha)
    return _with_clear_colours(colours, axis, alpha, 0)
