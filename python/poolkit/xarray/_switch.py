"""Finds the methods that xarray's `rolling` and `coarsen` reduce with, and wraps them."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import xarray

from .._base.errors import PoolkitError
from .._base.switch import Replacement, Switch, function_of
from . import _coarsen, _rolling


def enable() -> None:
    """Serves the statistics of `rolling` and `coarsen`, on data in NumPy or Dask arrays.

    A call that is invalid, or that poolkit cannot serve, goes to xarray's own code.

    Raises:
        UnsupportedError: poolkit cannot serve this release of xarray, which is left as it was.
    """
    _switch.enable()


def disable() -> None:
    """Undoes `enable`. A Dask array that was made before keeps poolkit's tasks."""
    _switch.disable()


def _replacements() -> Iterator[Replacement]:
    module = importlib.import_module("xarray.computation.rolling")
    rolling = module.DataArrayRolling
    if lacking := [name for name in _rolling.FIELDS if not hasattr(rolling, name)]:
        raise AttributeError(f"DataArrayRolling has no {lacking[0]}")
    reducers = {getattr(module.duck_array_ops, name): name for name in _coarsen.REDUCERS}

    # A Dataset's rolling goes through these for each of its variables.
    parameters = (
        "self array_agg_func bottleneck_move_func numbagg_move_func rolling_agg_func keep_attrs "
        "fillna kwargs"
    )
    stock = function_of(rolling, "_array_reduce", parameters)
    # The mean has no array function. It is a method that divides the sum by the count.
    ours = functools.partial(_rolling.array_reduce, reducers | {rolling._mean: "mean"})
    yield Replacement(rolling, "_array_reduce", _serving(ours, stock))
    stock = function_of(rolling, "_counts", "self keep_attrs")
    yield Replacement(rolling, "_counts", _serving(_rolling.counts, stock))

    for coarsen in (module.DataArrayCoarsen, module.DatasetCoarsen):
        function_of(coarsen, "reduce", "self func keep_attrs kwargs")
        for name in _coarsen.REDUCERS:
            ours = functools.partial(_coarsen.reduce_windows, name)
            yield Replacement(coarsen, name, _serving(ours, getattr(coarsen, name)))


def _serving(ours: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    """`ours` declines by returning None, or by letting poolkit refuse."""

    @functools.wraps(stock)
    def method(*arguments: Any, **keywords: Any) -> Any:
        with contextlib.suppress(PoolkitError):
            if (result := ours(*arguments, **keywords)) is not None:
                return result
        return stock(*arguments, **keywords)

    return method


_switch = Switch(xarray, "2025.3", _replacements)
