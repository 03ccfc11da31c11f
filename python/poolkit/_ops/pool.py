"""The pools with a sliding window."""

from typing import Any, Literal, SupportsFloat, SupportsIndex, overload

from .._arrays.tracking import check_untracked
from .._base.types import Array, Extents, Options, Padding
from .._dispatch import apply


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


@overload
def max_pool(
    x: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
    compact_indices: Literal[False] = False,
    out: Array | None = None,
    name: str | None = None,
) -> Array: ...
@overload
def max_pool(
    x: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True],
    compact_indices: bool = False,
    out: tuple[Array, Any] | None = None,
    name: str | None = None,
) -> tuple[Array, Any]: ...
@overload
def max_pool(
    x: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: bool,
    compact_indices: bool = False,
    out: Array | tuple[Array, Any] | None = None,
    name: str | None = None,
) -> Array | tuple[Array, Any]: ...
def max_pool(
    x: Any,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    compact_indices: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The largest value of each window.

    A NaN in a window gives NaN. Padding is ignored: a window with no in-bounds element gives
    -inf, or an integer type's lowest value.

    Args:
        x: An array of floats, integers or bool.
        window: An int, one per spatial axis, or one per tensor axis.
        strides: In the same forms. None means the window.
        padding: "valid", "same", "same_lower", an int, or for each axis an int or a
            (before, after) pair.
        layout: One letter per axis, such as "NCHW", "NHWC", "NCL" or "HW".
        dilation: The distance between a window's elements, in the forms of `window`.
        ceil_mode: Round the output extent up, unless the added window would start past the input.
        return_indices: Also return each window's argmax: the first NaN, else the first
            maximum. Indices are int64, row-major over the spatial axes of one plane, and -1 for a
            window with no in-bounds element.
        compact_indices: With `return_indices`, give uint8 tap numbers instead: the argmax's
            position in its own window, row-major and counting taps on padding, and 255 for no
            in-bounds element. The window must have at most 255 taps.
        out: Where to write the result; a pair with `return_indices`.
        name: The node's name, in a graph.

    Returns:
        An array of the kind, dtype and memory order of `x`; with `return_indices`, it and the
        indices.

    Raises:
        InvalidArgumentError: An argument is wrong. The message names it and its value.
        UnsupportedError: `x` is of another type, such as a complex one.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_pool(np.array([1.0, 5, 2, 4]), 2, layout="W")
        array([5., 4.])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    options["return_indices"] = return_indices
    options["compact_indices"] = compact_indices
    return apply("max_pool", (x,), options, out, name)


@overload
def min_pool(
    x: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
    compact_indices: Literal[False] = False,
    out: Array | None = None,
    name: str | None = None,
) -> Array: ...
@overload
def min_pool(
    x: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True],
    compact_indices: bool = False,
    out: tuple[Array, Any] | None = None,
    name: str | None = None,
) -> tuple[Array, Any]: ...
@overload
def min_pool(
    x: Array,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: bool,
    compact_indices: bool = False,
    out: Array | tuple[Array, Any] | None = None,
    name: str | None = None,
) -> Array | tuple[Array, Any]: ...
def min_pool(
    x: Any,
    window: Extents,
    strides: Extents | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    compact_indices: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The smallest value of each window, with the arguments of `max_pool`.

    A NaN in a window gives NaN. A window with no in-bounds element gives inf, or an integer
    type's highest value. The argmin is the first NaN, else the first minimum.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.min_pool(np.array([1.0, 5, 4, 2]), 2, layout="W", return_indices=True)
        (array([1., 2.]), array([0, 3]))
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    options["return_indices"] = return_indices
    options["compact_indices"] = compact_indices
    return apply("min_pool", (x,), options, out, name)


def avg_pool(
    x: Array,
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
    """The mean of each window's in-bounds elements, or 0 with none. Integers round half to even.

    Takes the window arguments of `max_pool`, and:

    Args:
        count_include_pad: Count padding in the divisor, though never the overhang that
            `ceil_mode` adds.
        divisor: Divide every sum by this non-zero int instead.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.avg_pool(np.array([1.0, 5, 2, 4]), 2, 1, "same", layout="W")
        array([3. , 3.5, 3. , 4. ])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    options.update(count_include_pad=count_include_pad, divisor=divisor)
    return apply("avg_pool", (x,), options, out, name)


def lp_pool(
    x: Array,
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
    """The p-th root of the sum of abs(x) ** p over each window's in-bounds elements.

    Takes the window arguments of `max_pool`, and:

    Args:
        x: An array of floats.
        p: Finite and positive.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.lp_pool(np.array([3.0, -4, 0, 2]), 2, 2, layout="W")
        array([5., 2.])
    """
    options = window_options(layout, window, strides, padding, dilation, ceil_mode)
    if type(p) not in (int, float):  # It may be a parameter that is learned.
        check_untracked("lp_pool", "p", p)
    options["p"] = p
    return apply("lp_pool", (x,), options, out, name)
