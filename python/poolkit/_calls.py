"""The forms of call that array functions share: read the arrays, plan, and run."""

from typing import Any

from numpy import ndarray

from ._arrays import read, read_or_shape, shape_of
from ._execute import call
from ._lists import read_indices
from ._outputs import SHORTCUTS
from ._types import Array, Extents, InputShape, Options, Padding

_apply_small = SHORTCUTS.apply


def window_options(
    layout: str,
    window: Extents,
    strides: Extents | None,
    padding: Padding,
    dilation: Extents,
    ceil_mode: bool,
) -> Options:
    """The options that all pools with a sliding window have."""
    return {
        "layout": layout,
        "window": window,
        "strides": strides,
        "dilation": dilation,
        "padding": padding,
        "ceil_mode": ceil_mode,
    }


def apply(op: str, x: Array, options: Options, out: Any, name: str | None) -> Array:
    """An op of `x` alone."""
    result: Array
    if type(x) is ndarray and out is None and (result := _apply_small(op, x, options)) is not None:
        return result
    data = read(op, "x", x)
    result = call(op, data.array.shape, data.dtype, options, [data], out, name)
    return result


def apply_to_pair(
    op: str, x: Array, argument: str, other: Array, options: Options, out: Any, name: str | None
) -> Array:
    """An op of `x` and an array whose shape follows from that of `x`."""
    data = read(op, "x", x)
    inputs = [data, read(op, argument, other)]
    result: Array = call(op, data.array.shape, data.dtype, options, inputs, out, name)
    return result


def apply_backward(
    op: str, input_shape: InputShape, dy: Array, options: Options, out: Any, name: str | None
) -> Array:
    """A gradient that does not depend on the forward input's values."""
    gradient = read(op, "dy", dy)
    result: Array = call(op, input_shape, gradient.dtype, options, [gradient], out, name)
    return result


def apply_to_winners(
    op: str,
    x: Any,
    dy: Array,
    indices: Any,
    options: Options,
    check: bool,
    out: Any,
    name: str | None,
) -> Array:
    """A gradient that goes to winners: those that `indices` names, or else those found in `x`."""
    data = read(op, "x", x) if indices is None else read_or_shape(op, x)
    gradient = read(op, "dy", dy)
    dtype = (data if indices is None else gradient).dtype
    inputs = [data, gradient]
    if indices is not None:
        inputs.append(read_indices(op, "indices", indices))
    result: Array = call(op, shape_of(data), dtype, options, inputs, out, name, check)
    return result
