"""The filters on the objects of xarray and pandas: named axes in, and labels back."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from .._arrays import array_likes
from .._base.dlpack import is_from
from .._base.errors import PoolkitError, refusal, shown
from .._base.types import Options

_KINDS = {"xarray": ("DataArray", "Variable", "Dataset"), "pandas": ("Series", "DataFrame")}

Run = Callable[[Any, Options], Any]
"""Runs the op on an array without labels."""


def is_labelled(x: object) -> bool:
    return any(is_from(x, module, kind) for module, kinds in _KINDS.items() for kind in kinds)


def _axes_in(op: str, options: Options) -> tuple[str, list[Any]]:
    """The argument that chooses the axes, and its items."""
    key = "axis" if op == "rolling" else "axes"
    given = options[key]
    return key, list(given) if isinstance(given, list | tuple) else [given]


def _numbered(op: str, options: Options, numbers: Mapping[Any, int]) -> Options:
    key, axes = _axes_in(op, options)
    for axis in axes:
        if isinstance(axis, str) and axis not in numbers:
            message = f"must name one of the dimensions {list(numbers)} but names {shown(axis)}"
            raise refusal(op, key, message)
    axes = [numbers[axis] if isinstance(axis, str) else axis for axis in axes]
    return options | {key: axes if isinstance(options[key], list | tuple) else axes[0]}


def _filter_xarray(run: Run, op: str, x: Any, options: Options, relabel: bool) -> Any:
    y = run(x.data, _numbered(op, options, {name: at for at, name in enumerate(x.dims)}))
    if not relabel:
        return y
    result = x.copy(deep=False, data=y)
    result.encoding = {}  # The input's packing into integers may not hold the result.
    return result


def _filter_dataset(run: Run, op: str, x: Any, options: Options) -> Any:
    """A variable that has none of the dimensions stays as it is."""
    key, axes = _axes_in(op, options)
    if not all(isinstance(axis, str) for axis in axes):
        raise refusal(op, key, f"must name dimensions of the Dataset, which has {list(x.dims)}")
    _numbered(op, options, dict.fromkeys(x.dims, 0))
    results = {}
    for name, array in x.data_vars.items():
        if not set(axes).isdisjoint(array.dims):
            try:
                results[name] = _filter_xarray(run, op, array.variable, options, relabel=True)
            except PoolkitError as error:
                error.args = (f"{error}, for the variable {shown(name)}",)
                raise
    return x.assign(results)


def _pandas_values(op: str, x: Any) -> Any:
    """Converted as a whole, columns of bool beside numbers would give Python objects."""
    if x.ndim == 1:
        return array_likes.convert(op, "x", x)
    for name, dtype in x.dtypes.items():
        if dtype.kind not in "biuf" and dtype != "category":
            message = f"must have columns of real numbers, but {shown(name)} has {dtype}"
            raise refusal(op, "x", f"{message}. Choose some with select_dtypes")
    values = array_likes.convert(op, "x", x)
    return array_likes.frame_values(x) if values.dtype == object else values


def _filter_pandas(run: Run, op: str, x: Any, options: Options, relabel: bool) -> Any:
    numbers = {axis.name: at for at, axis in enumerate(x.axes) if isinstance(axis.name, str)}
    numbers |= zip(("index", "columns"), range(x.ndim), strict=False)
    y = run(_pandas_values(op, x), _numbered(op, options, numbers))
    if not relabel:
        return y
    pandas = sys.modules["pandas"]
    if x.ndim == 1:
        result = pandas.Series(y, x.index, name=x.name, copy=False)
    else:
        result = pandas.DataFrame(y, x.index, x.columns, copy=False)
    result.attrs = x.attrs
    return result


def filter_labelled(run: Run, op: str, x: Any, options: Options, has_out: bool) -> Any:
    """Blocks have no labels of their own, so `block_reduce` gives a plain array."""
    relabel = op != "block_reduce" and not has_out
    if is_from(x, "xarray", "Dataset"):
        if not relabel:
            raise refusal(op, "x", "is a Dataset, but the result is one array. Pass a variable")
        return _filter_dataset(run, op, x, options)
    is_xarray = is_from(x, "xarray", "DataArray") or is_from(x, "xarray", "Variable")
    return (_filter_xarray if is_xarray else _filter_pandas)(run, op, x, options, relabel)
