"""Single calls of xarray's rolling and coarsen, from tiny arrays on. A mode is a size."""

from collections.abc import Callable
from typing import Any

import dask
import numpy as np
import xarray

import poolkit.xarray
from adapted import Program
from cases import Route

enable = poolkit.xarray.enable

_SIDES = {"8³": 8, "32³": 32, "100³": 100}


def version() -> str:
    return str(xarray.__version__)


def _call(
    dtype: str, function: Callable[[Any], Any], *, is_lazy: bool = False, use_numbagg: bool = True
) -> Program:
    def start(mode: str) -> Route:
        xarray.set_options(use_numbagg=use_numbagg)
        dask.config.set(scheduler="synchronous")
        levels = np.random.default_rng(0).uniform(0, 255, (_SIDES[mode],) * 3)
        x = np.where(levels < 5, np.nan, levels) if dtype.startswith("float") else levels
        array = xarray.DataArray(x.astype(dtype), dims=("time", "y", "x"))
        if is_lazy:
            array = array.chunk(time=len(x) // 2)

        def run() -> Any:
            return function(array).values

        return Route(run, lambda: np.nan_to_num(run(), nan=-1))

    return Program(start)


MODES = tuple(_SIDES)
# numbagg would take minutes to compile the medians.
PROGRAMS = {
    "Rolling mean of 7, first axis": _call("float32", lambda a: a.rolling(time=7).mean()),
    "Rolling sum of 7, last axis": _call("float64", lambda a: a.rolling(x=7).sum()),
    "Rolling maximum of 7": _call("float32", lambda a: a.rolling(time=7, min_periods=1).max()),
    "Rolling median of 5": _call(
        "float64", lambda a: a.rolling(time=5, center=True).median(), use_numbagg=False
    ),
    "Rolling std 3x3": _call("float64", lambda a: a.rolling(y=3, x=3).std()),
    "Rolling count of 7": _call("float32", lambda a: a.rolling(time=7).count()),
    "Rolling mean of 7, Dask": _call("float32", lambda a: a.rolling(time=7).mean(), is_lazy=True),
    "Coarsen mean 4x4": _call("float32", lambda a: a.coarsen(y=4, x=4).mean()),
    "Coarsen maximum of 4, int16": _call("int16", lambda a: a.coarsen(time=4).max()),
    "Coarsen sum of 4, int64": _call("int64", lambda a: a.coarsen(time=4).sum()),
    "Coarsen median 2x2": _call(
        "float64", lambda a: a.coarsen(y=2, x=2).median(), use_numbagg=False
    ),
    "Coarsen mean 4x4, Dask": _call("float32", lambda a: a.coarsen(y=4, x=4).mean(), is_lazy=True),
}
