"""Lowers JAX's own window primitives to poolkit, or declines so that the stock rule does."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad

from ._custom_call import CustomCall, as_result, sharded_axes, tensor_type
from ._geometry import PARAMETERS, Windows


def _lower(context: Any, call: CustomCall | None, operands: Sequence[Any]) -> list[Any] | None:
    if call is None:
        return None
    # XLA exchanges only the edges of such shards, whereas a custom call needs the whole axis.
    if any(sharded_axes(aval) - set(call.independent) for aval in context.avals_in):
        return None
    result = context.avals_out[0]
    [value] = call.emit(context, operands, [tensor_type(result.shape, result.dtype)])
    return as_result(context, value)


def _forward_of(windows: Windows) -> Windows | None:
    """A sum that gives more than it takes is another's gradient, whose kernels suit it better."""
    shape = tuple(axis.extent for axis in windows.axes)
    grows = 0 < math.prod(shape) < math.prod(windows.result_shape)
    if not grows or any(axis.stride > 1 for axis in windows.axes):
        return None
    forward = windows.transposed()
    # Elements that are left over at the end need not be cropped.
    axes = (
        axis._replace(padding=(axis.padding[0], max(axis.padding[1], 0))) for axis in forward.axes
    )
    forward = Windows(tuple(axes), windows.dtype)
    if forward.result_shape != shape or forward.touched != windows.touched:
        return None
    return forward


def _is_no_window_to_xla(windows: Windows) -> bool:
    """Whether XLA rewrites it into an op that it does as fast, and can fuse with its neighbours."""
    if not windows.touched:
        return False
    # JAX lowers cumsum, cummax and cummin to windows.
    is_scan = len(windows.touched) == 1 and windows.axes[windows.touched[0]].is_scan
    # With narrower elements XLA is slow, and rounds a sum after every addition.
    reduces_rows = windows.dtype.itemsize >= 4 and all(
        axis.is_whole for axis in windows.axes[windows.touched[0] :]
    )
    return is_scan or reduces_rows


def _is_eager(context: Any) -> bool:
    """JAX compiles an eager op as a program of its own, which it names after the primitive."""
    name = context.module_context.module.operation.attributes["sym_name"].value
    return bool(name == f"jit_{context.primitive.name}")


def _reduce_window(reducer: str) -> Callable[..., list[Any] | None]:
    def rule(context: Any, x: Any, /, **parameters: Any) -> list[Any] | None:
        windows = Windows.of(context.avals_in[0], **parameters)
        forward = _forward_of(windows) if reducer == "sum" else None
        # XLA adds half floats slowly, and rounds after every addition.
        adds_halves = reducer == "sum" and windows.dtype in (jnp.float16, jnp.bfloat16)
        can_fuse = not (forward or adds_halves or _is_eager(context))
        if _is_no_window_to_xla(windows) or (forward or windows).is_left_to_xla(can_fuse=can_fuse):
            return None
        call = forward.call("avg_pool_grad", divisor=1) if forward else None
        return _lower(context, call or windows.call("reduce_window", reducer=reducer), [x])

    return rule


def select_and_scatter_add(
    context: Any, source: Any, x: Any, /, *, select_prim: Any, **parameters: Any
) -> list[Any] | None:
    source_type, x_type = context.avals_in
    select = {lax.ge_p: "max", lax.le_p: "min"}.get(select_prim)
    windows = Windows.of(x_type, **parameters)
    # JAX checks nothing of the source before XLA does.
    if (
        select is None
        or source_type.shape != windows.result_shape
        or source_type.dtype != x_type.dtype
        or windows.is_left_to_xla()
    ):
        return None
    return _lower(context, windows.call("select_and_scatter", select=select), [x, source])


def _select_and_gather_add(
    context: Any, tangent: Any, x: Any, /, *, select_prim: Any, **parameters: Any
) -> list[Any] | None:
    tangent_type, x_type = context.avals_in
    if tangent_type.dtype != x_type.dtype or not jnp.issubdtype(x_type.dtype, jnp.floating):
        return None
    windows = Windows.of(x_type, **parameters)
    if select_prim not in (lax.ge_p, lax.le_p) or windows.is_left_to_xla():
        return None
    call = windows.call("max_pool_grad_grad")
    # The first minimum is the first maximum of the negatives.
    return _lower(context, call, [x if select_prim is lax.ge_p else stablehlo.negate(x), tangent])


def transpose_sum(stock: Callable[..., Any], cotangent: Any, x: Any, **parameters: Any) -> Any:
    """The gradient of a sum, without the padded copy that the stock rule makes.

    It is one more `reduce_window`, so that JAX can transform it and XLA can run it anywhere.
    """
    if type(cotangent) is ad.Zero or not parameters.keys() <= PARAMETERS:
        return stock(cotangent, x, **parameters)
    windows = Windows.of(x.aval, **parameters)
    is_plain = all(type(extent) is int and extent > 0 for extent in x.aval.shape + cotangent.shape)
    # A window of one element only pads, and XLA can abort on its transpose, which only crops.
    if not is_plain or windows.has_base_dilation or all(axis.window == 1 for axis in windows.axes):
        return stock(cotangent, x, **parameters)
    # XLA fuses a broadcast into whatever reads it.
    if all(axis.is_whole or axis.is_untouched for axis in windows.axes):
        return [jnp.broadcast_to(cotangent, x.aval.shape)]
    axes = windows.transposed().axes
    parameters |= {
        "window_strides": tuple(axis.stride for axis in axes),
        "base_dilation": tuple(axis.base_dilation for axis in axes),
        "padding": tuple(axis.padding for axis in axes),
    }
    return [lax.reduce_window_sum_p.bind(cotangent, **parameters)]


RULES: dict[str, Callable[..., list[Any] | None]] = {
    "reduce_window_max_p": _reduce_window("max"),
    "reduce_window_min_p": _reduce_window("min"),
    "reduce_window_sum_p": _reduce_window("sum"),
    "select_and_scatter_add_p": select_and_scatter_add,
    "select_and_gather_add_p": _select_and_gather_add,
}
"""By the primitive's name in `jax.extend.core.primitives`. A rule returns None to decline."""
