"""Pooling a picture with alpha, so that its clear pixels lend no colour.

Alpha itself is pooled like any other channel.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core

Runner = Callable[[poolkit.Plan, NDArray[Any]], Any]
"""Runs a plan on this first array and on the command's others."""

_MIN_OR_MAX = ("max_pool", "min_pool", "adaptive_max_pool", "global_max_pool")
# roi_align mixes pixels into samples before it takes their maximum.
_MIXING = (
    *("avg_pool", "adaptive_avg_pool", "global_avg_pool", "lp_pool"),
    *("crop_and_resize", "roi_align"),
)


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
    if op in ("lp_pool", "reduce_window") or options.get("divisor"):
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
    reducer = _core.parse(str(plan))[-1].get("reducer")
    with np.errstate(all="ignore"):  # As in the ops, infinities and NaN are values like any other.
        if plan.op in _MIXING or reducer == "sum":
            return _weighted(run, plan, x, axis, alpha)
        if plan.op in _MIN_OR_MAX or reducer is not None:
            return _min_or_max(run, plan, x, axis, alpha, "max" in (reducer or plan.op))
    return run(plan, x)
