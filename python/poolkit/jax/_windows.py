"""Lowers JAX's own window primitives to poolkit, or declines so that the stock rule does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad

from .._errors import InvalidArgumentError, UnsupportedError
from .._plan import plan
from ._custom_call import CustomCall, as_result, sharded_axes, tensor_type

PARAMETERS = {
    *("window_dimensions", "window_strides", "padding"),
    *("base_dilation", "window_dilation", "select_prim"),
}
"""Those that the rules understand."""

_MOST_AXES = 8
# A pool takes a window on any axis, so the letters only have to be as many as the axes.
_LETTERS = "NCDHW"


class Axis(NamedTuple):
    extent: int
    window: int = 1
    stride: int = 1
    padding: tuple[int, int] = (0, 0)
    base_dilation: int = 1
    window_dilation: int = 1

    @property
    def span(self) -> int:
        return (self.window - 1) * self.window_dilation + 1

    @property
    def is_untouched(self) -> bool:
        return self == Axis(self.extent, window_dilation=self.window_dilation)

    @property
    def is_scan(self) -> bool:
        """Whether window i holds all cells up to i, or all from i on."""
        rest = self.extent - 1
        return self in (Axis(self.extent, self.extent, 1, ends) for ends in ((rest, 0), (0, rest)))


@dataclass(frozen=True)
class Windows:
    """The geometry that the five primitives have in common."""

    axes: tuple[Axis, ...]
    dtype: Any

    @classmethod
    def of(
        cls,
        aval: Any,
        *,
        window_dimensions: Sequence[int],
        window_strides: Sequence[int],
        padding: Sequence[Sequence[int]],
        base_dilation: Sequence[int] | None = None,
        window_dilation: Sequence[int] | None = None,
    ) -> "Windows":
        ones = [1] * aval.ndim
        lists = (aval.shape, window_dimensions, window_strides, map(tuple, padding))
        rows = zip(*lists, base_dilation or ones, window_dilation or ones, strict=True)
        return cls(tuple(Axis(*row) for row in rows), aval.dtype)

    @property
    def touched(self) -> list[int]:
        return [number for number, axis in enumerate(self.axes) if not axis.is_untouched]

    @property
    def has_base_dilation(self) -> bool:
        return any(axis.base_dilation != 1 for axis in self.axes)

    def call(self, op: str, **options: Any) -> CustomCall | None:
        """None if poolkit lacks the dtype, the rank or the size."""
        is_pool = op.endswith("_grad")
        axes, merged = list(self.axes), 0
        if len(axes) > (len(_LETTERS) if is_pool else _MOST_AXES):
            merged = min(self.touched, default=len(axes))
            axes[:merged] = [Axis(math.prod(axis.extent for axis in axes[:merged]))]
        options["window"] = [axis.window for axis in axes]
        options["strides"] = [axis.stride for axis in axes]
        options["padding"] = [axis.padding for axis in axes]
        dilation = [axis.window_dilation for axis in axes]
        if is_pool:
            options |= {"layout": _LETTERS[-len(axes) :], "dilation": dilation}
        else:
            options["window_dilation"] = dilation
        if self.has_base_dilation:
            options["base_dilation"] = [axis.base_dilation for axis in axes]
        try:
            found = plan(op, [axis.extent for axis in axes], self.dtype, **options)
        except (InvalidArgumentError, UnsupportedError):
            return None
        independent = [number for number, axis in enumerate(self.axes) if axis.is_untouched]
        return CustomCall(found, independent, merged=merged)


def _lower(context: Any, call: CustomCall | None, operands: Sequence[Any]) -> list[Any] | None:
    if call is None:
        return None
    # XLA exchanges only the edges of such shards, whereas a custom call needs the whole axis.
    if any(sharded_axes(aval) - set(call.independent) for aval in context.avals_in):
        return None
    result = context.avals_out[0]
    [value] = call.emit(context, operands, [tensor_type(result.shape, result.dtype)])
    return as_result(context, value)


def _reduce_window(reducer: str) -> Callable[..., list[Any] | None]:
    def rule(context: Any, x: Any, **parameters: Any) -> list[Any] | None:
        windows = Windows.of(context.avals_in[0], **parameters)
        # cumsum, cummax and cummin are lowered to such windows, which XLA turns back into scans.
        if [windows.axes[number].is_scan for number in windows.touched] == [True]:
            return None
        return _lower(context, windows.call("reduce_window", reducer=reducer), [x])

    return rule


def _select_and_scatter_add(
    context: Any, source: Any, x: Any, *, select_prim: Any, **parameters: Any
) -> list[Any] | None:
    source_type, x_type = context.avals_in
    select = {lax.ge_p: "max", lax.le_p: "min"}.get(select_prim)
    # JAX checks nothing of the source before XLA does.
    expected = lax.reduce_window_shape_tuple(x_type.shape, **parameters)
    if select is None or (source_type.shape, source_type.dtype) != (expected, x_type.dtype):
        return None
    call = Windows.of(x_type, **parameters).call("select_and_scatter", select=select)
    return _lower(context, call, [x, source])


def _select_and_gather_add(
    context: Any, tangent: Any, x: Any, *, select_prim: Any, **parameters: Any
) -> list[Any] | None:
    tangent_type, x_type = context.avals_in
    if tangent_type.dtype != x_type.dtype or not jnp.issubdtype(x_type.dtype, jnp.floating):
        return None
    if select_prim not in (lax.ge_p, lax.le_p):
        return None
    call = Windows.of(x_type, **parameters).call("max_pool_grad_grad")
    # The first minimum is the first maximum of the negatives.
    return _lower(context, call, [x if select_prim is lax.ge_p else stablehlo.negate(x), tangent])


def transpose_sum(stock: Callable[..., Any], cotangent: Any, x: Any, **parameters: Any) -> Any:
    """The gradient of a sum as one more sum, without the padded copy that the stock rule makes."""
    if type(cotangent) is ad.Zero or not parameters.keys() <= PARAMETERS:
        return stock(cotangent, x, **parameters)
    windows = Windows.of(x.aval, **parameters)
    is_plain = all(type(extent) is int and extent > 0 for extent in x.aval.shape + cotangent.shape)
    if not is_plain or windows.has_base_dilation or not windows.touched:
        return stock(cotangent, x, **parameters)
    padding = []
    for axis, count in zip(windows.axes, cotangent.shape, strict=True):
        before = axis.padding[0]
        padding.append(
            (axis.span - 1 - before, axis.extent + before - (count - 1) * axis.stride - 1)
        )
    ones, strides = (1,) * x.aval.ndim, parameters["window_strides"]
    changes = {"window_strides": ones, "base_dilation": strides, "padding": tuple(padding)}
    return [lax.reduce_window_sum_p.bind(cotangent, **parameters | changes)]


RULES: dict[str, Callable[..., list[Any] | None]] = {
    "reduce_window_max_p": _reduce_window("max"),
    "reduce_window_min_p": _reduce_window("min"),
    "reduce_window_sum_p": _reduce_window("sum"),
    "select_and_scatter_add_p": _select_and_scatter_add,
    "select_and_gather_add_p": _select_and_gather_add,
}
"""By the primitive's name in `jax.lax`. A rule returns None to decline."""
