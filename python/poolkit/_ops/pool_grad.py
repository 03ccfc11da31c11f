"""The gradients of the pools with a sliding window."""

from typing import Any, SupportsFloat, SupportsIndex

from .._base.types import Array, Extents, InputShape, Padding, Shape
from .._dispatch import apply
from .pool import window_options


def max_pool_grad(
    x: Array | Shape,
    dy: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    indices: Any = None,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `max_pool`: each element of `dy` goes to its window's argmax alone.

    Takes the window arguments of `max_pool`, and:

    Args:
        x: The forward input. With `indices` its values are not read, and its shape will do.
        dy: The gradient of the forward output.
        indices: The forward op's indices: int32 or int64, of which -1 is skipped, or an array of
            uint8 for compact ones, of which 255 and taps on padding are skipped.
        check: Whether an index out of range is an error. If not, it is skipped.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_pool_grad(np.array([1.0, 5, 2, 2]), np.array([7.0, 8]), 2, layout="W")
        array([0., 7., 8., 0.])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    inputs = (x, dy) if indices is None else (x, dy, indices)
    return apply("max_pool_grad", inputs, options, out, name, check)


def min_pool_grad(
    x: Array | Shape,
    dy: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    indices: Any = None,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `min_pool`, with the arguments of `max_pool_grad`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.min_pool_grad(np.array([5.0, 1, 2, 2]), np.array([7.0, 8]), 2, layout="W")
        array([0., 7., 8., 0.])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    inputs = (x, dy) if indices is None else (x, dy, indices)
    return apply("min_pool_grad", inputs, options, out, name, check)


def max_pool_grad_grad(
    x: Array,
    ddx: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `max_pool_grad` with respect to `dy`: `ddx` at each window's argmax.

    `ddx` has the shape of `x`. The window arguments are those of `max_pool`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_pool_grad_grad(np.array([1.0, 5, 2, 2]), np.arange(4.0), 2, layout="W")
        array([1., 2.])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    return apply("max_pool_grad_grad", (x, ddx), options, out, name)


def avg_pool_grad(
    input_shape: InputShape,
    dy: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    divisor: SupportsIndex | None = None,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `avg_pool` for an input of `input_shape`.

    The other arguments are those of `avg_pool`. The result has the kind, dtype and memory order of
    `dy`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.avg_pool_grad([5], np.array([2.0, 6]), 2, layout="W")
        array([1., 1., 3., 3., 0.])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    options.update(count_include_pad=count_include_pad, divisor=divisor)
    return apply("avg_pool_grad", (input_shape, dy), options, out, name)


def lp_pool_grad(
    x: Array,
    dy: Array,
    p: SupportsFloat,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `lp_pool`, with its arguments. An element that is 0 gets 0.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.lp_pool_grad(np.array([3.0, -4, 0, 0]), np.array([5.0, 1]), 2, 2, layout="W")
        array([ 3., -4.,  0.,  0.])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    options["p"] = p
    return apply("lp_pool_grad", (x, dy), options, out, name)
