"""Statistics of windows, for pictures, volumes and series. They run on the CPU."""

from collections.abc import Sequence
from typing import Any, SupportsFloat, SupportsIndex

from .._base.types import Array, Options, PerAxis
from .filter_call import apply_filter


def window_filter(
    x: Array,
    reducer: str,
    window: PerAxis | None = None,
    *,
    footprint: Any = None,
    axes: PerAxis | None = None,
    border: str | Sequence[str] = "reflect",
    fill: SupportsFloat = 0,
    origin: PerAxis = 0,
    rank: SupportsIndex | None = None,
    ddof: SupportsIndex = 0,
    missing: SupportsFloat | None = None,
    min_count: SupportsIndex | None = None,
    dtype: Any = None,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """A statistic of the window around each element. The result has the shape of `x`.

    Args:
        x: An array of rank 0 to 8, of floats, integers or bool. A masked array's masked elements
            are skipped, and its result is masked where a window has too few others.
        reducer: "max", "min", "sum", "mean", "var", "std", "count", "median", "rank" or "mode".
        window: An int for all of `axes`, or one for each.
        footprint: In place of `window`, a bool array with an axis for each of `axes`.
        axes: The axes along which the window extends. None means all.
        border: What lies beyond the ends, for all of `axes` or for each: SciPy's "reflect",
            "mirror", "nearest", "wrap" or "constant", or "ignore" for nothing.
        fill: The value of a "constant" border.
        origin: Moves the window this far towards the start, as in SciPy.
        rank: With "rank": the k-th smallest valid element, from 0, or from the top if negative.
        ddof: With "var" and "std": they divide by the count less this.
        missing: A value to skip, such as NaN or -9999. A NaN that is not skipped gives NaN.
        min_count: A window with fewer valid elements gives `missing`, or else NaN. None means 1.
        dtype: The result's. By default it is that of `x`, but "count" gives int64, and of integers
            "mean", "var", "std" and "median" give float64 and "sum" 64 bits. An integer result is
            rounded half to even, and must fit.
        out: Where to write the result. It may be `x`.
        name: The node's name, in a graph.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.window_filter(np.array([1.0, 9, 2, 3, 8]), "median", 3)
        array([1., 2., 3., 3., 8.])
    """
    options: Options = {
        "reducer": reducer,
        "window": window,
        "footprint": footprint,
        "axes": axes,
        "border": border,
        "fill": fill,
        "origin": origin,
        "rank": rank,
        "ddof": ddof,
        "missing": missing,
        "min_count": min_count,
    }
    return apply_filter("window_filter", x, options, dtype, out, name)


def rolling(
    x: Array,
    reducer: str,
    window: SupportsIndex,
    *,
    axis: SupportsIndex = -1,
    center: bool = False,
    rank: SupportsIndex | None = None,
    ddof: SupportsIndex = 0,
    missing: SupportsFloat | None = None,
    min_count: SupportsIndex | None = None,
    dtype: Any = None,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """A statistic of the last `window` elements along an axis. The result has the shape of `x`.

    The other arguments are those of `window_filter`, but integers give float64 unless they are
    counted.

    Args:
        axis: The axis along which the window moves.
        center: Whether a window is centred on its element, as in pandas. If not, it ends there.
        min_count: None means `window`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.rolling(np.array([1, 3, np.nan, 7]), "mean", 2, missing=np.nan, min_count=1)
        array([1., 2., 3., 7.])
    """
    options: Options = {
        "reducer": reducer,
        "window": window,
        "axis": axis,
        "center": center,
        "rank": rank,
        "ddof": ddof,
        "missing": missing,
        "min_count": min_count,
    }
    return apply_filter("rolling", x, options, dtype, out, name)


def block_reduce(
    x: Array,
    reducer: str,
    block: PerAxis,
    *,
    axes: PerAxis | None = None,
    edge: str = "partial",
    rank: SupportsIndex | None = None,
    ddof: SupportsIndex = 0,
    missing: SupportsFloat | None = None,
    min_count: SupportsIndex | None = None,
    dtype: Any = None,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """A statistic of each block of `x`. The other arguments are those of `window_filter`.

    Args:
        block: An int for all of `axes`, or one for each.
        edge: A last block that is short is reduced as it is ("partial"), dropped ("trim"), or an
            error ("exact").

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.block_reduce(np.array([[4, 4, 0], [7, 0, 2]]), "mode", 2, missing=0).tolist()
        [[4, 2]]
    """
    options: Options = {
        "reducer": reducer,
        "block": block,
        "axes": axes,
        "edge": edge,
        "rank": rank,
        "ddof": ddof,
        "missing": missing,
        "min_count": min_count,
    }
    return apply_filter("block_reduce", x, options, dtype, out, name)
