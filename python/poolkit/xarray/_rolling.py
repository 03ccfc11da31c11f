"""The statistics of a DataArray's rolling windows."""

import importlib.util
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import xarray

from .._ops.filters import rolling, window_filter
from . import _data

# What is read of a DataArrayRolling.
FIELDS = ("obj", "dim", "window", "center", "min_periods")


def array_reduce(
    reducers: Mapping[Any, str],
    windows: Any,
    array_agg_func: Any,
    bottleneck_move_func: Any,
    numbagg_move_func: Any,
    rolling_agg_func: Any,
    keep_attrs: bool,
    fillna: Any,
    *,
    sliding_window_view_kwargs: Any = None,
    skipna: Any = None,
    **options: Any,
) -> Any:
    reducer = reducers.get(rolling_agg_func or array_agg_func)
    if reducer is None or not _is_served(windows):
        return None
    data, taps = windows.obj.data, math.prod(windows.window)
    is_spread = reducer in ("std", "var")
    ddof = options.pop("ddof", 0) if is_spread else 0
    if options or not _data.leaves_a_divisor(ddof, taps):
        return None
    # These give objects in stock.
    if data.dtype == bool and reducer not in ("sum", "mean"):
        return None

    # Stock has three back ends, which differ in their dtypes and in the options that they read.
    is_sum = reducer in ("sum", "mean")
    uses_numbagg = (
        len(windows.dim) == 1
        and (is_sum or ddof == 1)
        and data.dtype != bool
        and not _data.is_lazy(data)
        and _is_in_use("numbagg")
    )
    uses_bottleneck = len(windows.dim) == 1 and not uses_numbagg and _is_in_use("bottleneck")
    is_float, is_compiled = data.dtype.kind == "f", uses_numbagg or uses_bottleneck
    if (is_compiled and not is_float) or (uses_bottleneck and ddof != 0):
        return None
    dtype = np.promote_types(data.dtype, np.float64 if is_sum and not is_float else np.float32)
    min_count = windows.min_periods
    reads_skipna = (is_spread or reducer == "median") and not is_compiled
    if reads_skipna and skipna is not None and not skipna:
        # Stock pads with NaN, which then spoils every window that is not whole.
        min_count = taps
    return _reduce(windows, reducer, keep_attrs, ddof=ddof, min_count=min_count, dtype=dtype)


def counts(windows: Any, keep_attrs: bool | None) -> Any:
    if keep_attrs is None or not _is_served(windows):
        return None
    result = _reduce(windows, "count", keep_attrs)
    # Unlike the other statistics, a count then loses its coordinates' attributes too.
    return result if keep_attrs else result.drop_attrs()


def _is_served(windows: Any) -> bool:
    """Whether a window beyond the data, or a count beyond the window, is valid varies in stock."""
    sizes = windows.obj.sizes
    return (
        _data.is_served(windows.obj.data)
        and all(size <= sizes[dim] for dim, size in zip(windows.dim, windows.window, strict=True))
        and windows.min_periods <= math.prod(windows.window)
    )


def _is_in_use(package: str) -> bool:
    return xarray.get_options()[f"use_{package}"] and _is_installed(package)


@cache
def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _reduce(windows: Any, reducer: str, keep_attrs: bool, **options: Any) -> Any:
    array = windows.obj
    axes = array.get_axis_num(windows.dim)
    if array.dtype.kind == "f":
        options["missing"] = math.nan
    if len(axes) == 1:
        (size,), (center,) = windows.window, windows.center
        data = rolling(array.data, reducer, size, axis=axes[0], center=bool(center), **options)
    else:
        origin = [
            0 if center else (size - 1) // 2
            for size, center in zip(windows.window, windows.center, strict=True)
        ]
        data = window_filter(
            array.data,
            reducer,
            windows.window,
            axes=axes,
            border="ignore",
            origin=origin,
            **options,
        )
    result = array.copy(deep=False, data=data)
    result.encoding = {}
    if not keep_attrs:
        result.attrs = {}
    return result
