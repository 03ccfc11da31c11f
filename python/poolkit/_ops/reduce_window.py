"""XLA's window ops, which have no layout: a window may lie along any axis."""

from .._base.types import Array, Extents, Padding
from .._dispatch import apply


def reduce_window(
    x: Array,
    reducer: str,
    window: Extents,
    strides: Extents = 1,
    padding: Padding = "valid",
    *,
    base_dilation: Extents = 1,
    window_dilation: Extents = 1,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """XLA's ReduceWindow, with the reducer's identity as its initial value.

    Args:
        x: An array of rank 0 to 8, of floats or integers, or of bool for "max" and "min".
        reducer: "max", "min" or "sum". Sums of integers wrap.
        window: An int for all axes, or one for each.
        strides: In the same forms.
        padding: As in `max_pool`, over all axes. Negative padding crops.
        base_dilation: Spreads the elements of `x` this far apart before it is padded.
        window_dilation: The distance between a window's elements.
        out: Where to write the result.
        name: The node's name, in a graph.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.reduce_window(np.array([[1, 2, 3], [4, 5, 6]]), "sum", (1, 2)).tolist()
        [[3, 5], [9, 11]]
    """
    options = {
        "reducer": reducer,
        "window": window,
        "strides": strides,
        "padding": padding,
        "base_dilation": base_dilation,
        "window_dilation": window_dilation,
    }
    return apply("reduce_window", (x,), options, out, name)


def select_and_scatter(
    x: Array,
    source: Array,
    select: str,
    window: Extents,
    strides: Extents = 1,
    padding: Padding = "valid",
    *,
    window_dilation: Extents = 1,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """XLA's SelectAndScatter: adds each element of `source` at its window's argmax in `x`.

    It is the gradient of `reduce_window`, and takes its window arguments but for negative padding.

    Args:
        x: An array of floats or integers. The result has its shape.
        source: One element for each window.
        select: "max" or "min". It selects the first NaN, else the first such value.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.select_and_scatter(np.array([1.0, 5, 2]), np.array([3.0, 4]), "max", 2)
        array([0., 7., 0.])
    """
    options = {
        "select": select,
        "window": window,
        "strides": strides,
        "padding": padding,
        "window_dilation": window_dilation,
    }
    return apply("select_and_scatter", (x, source), options, out, name)
