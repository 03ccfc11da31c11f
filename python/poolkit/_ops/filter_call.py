"""What the three filters do beyond other ops: masked arrays, a result's dtype, and `out=x`."""

import contextlib
from typing import Any

import numpy as np

from .. import _core
from .._arrays import array_likes, foreign, outputs
from .._arrays.arguments import read_inputs
from .._arrays.inputs import view
from .._base import dtypes
from .._base.dlpack import is_from
from .._base.errors import PoolkitError, copying, refusal
from .._base.types import Array, Options
from .._dispatch import apply, run_plan


def apply_filter(
    op: str, x: Array, options: Options, dtype: Any, out: Any, name: str | None
) -> Array:
    """`options` lacks only "result_dtype", which is the library's name for `dtype`."""
    try:
        if dtype is not None:
            options["result_dtype"] = _result_dtype(op, dtype)
        result: Array = _by_kind(op, x, options, out, name)
    except PoolkitError as error:
        error.args = (str(error).replace("result_dtype", "dtype"),)
        if error.argument == "result_dtype":
            error.argument = "dtype"
        raise
    return result


def _by_kind(op: str, x: Any, options: Options, out: Any, name: str | None) -> Any:
    """The one place that looks at what kind of array `x` is."""
    if type(x) is not np.ndarray:
        if _is_masked(x):
            return _filter_masked(op, x, options, out)
        if isinstance(x, list | tuple | range):
            items, x = x, array_likes.convert(op, "x", x)
            array_likes.check_items(op, "x", items)
    return apply(op, (x,), options, None, name) if out is None else _into(op, (x,), options, out)


def _result_dtype(op: str, dtype: Any) -> str:
    if isinstance(dtype, str) and dtype in ("i8", "u8"):
        message = f"must be a full name, since {dtype!r} has 64 bits in NumPy and 8 in poolkit"
        raise refusal(op, "dtype", message)
    if isinstance(dtype, str) and not _core.dtype_name(dtype):
        with contextlib.suppress(TypeError, ValueError, SyntaxError):  # Planning refuses it.
            dtype = np.dtype(dtype)
    return dtypes.name_from(op, dtype)


def _into(op: str, arrays: tuple[Any, ...], options: Options, out: Any) -> Any:
    inputs = read_inputs(op, arrays, options)
    if not isinstance(inputs[0].array, np.ndarray):
        return apply(op, arrays, options, out, None)  # It refuses a graph's value and CUDA.
    plan = _core.plan_for(op, inputs, options)
    target = view(op, "out", out, writable=True)
    array = target.array
    is_writable = isinstance(array, np.ndarray) and array.flags.writeable
    if not is_writable or (
        array.dtype.isnative and not any(np.may_share_memory(array, o.array) for o in inputs)
    ):
        return run_plan(plan, inputs, out, True)

    # Staging the result, and not the input, leaves `x` whole after an error or a Ctrl-C.
    outputs.check_apart(op, array, ())
    with copying(op, "out"):
        staged = np.empty_like(array, array.dtype.newbyteorder("="))
    _core.call(plan, inputs, None, target._replace(array=staged))
    array[...] = staged
    if target.code is not None:
        foreign.note_written(out)
    return out


def _is_masked(value: Any) -> bool:
    return is_from(value, "numpy.ma", "MaskedArray")


def _filter_masked(op: str, x: Any, options: Options, out: Any) -> Any:
    arrays = (x.data,) if x.mask is np.ma.nomask else (x.data, x.mask)
    if out is not None and not _is_masked(out):
        raise refusal(op, "out", "must be a masked array, as x is")
    # Planning comes first, so that the options are known to be valid.
    plan = _core.plan_for(op, read_inputs(op, arrays, options), options)
    counting = {"reducer": "count", "rank": None, "ddof": 0, "result_dtype": None}
    counts = apply(op, arrays, options | counting, None, None)
    mask = counts < _required_count(op, plan.options)
    if out is not None:
        _into(op, arrays, options, out.data)
        out.mask = mask
        return out
    result = apply(op, arrays, options, None, None)
    return np.ma.MaskedArray(
        result, mask, fill_value=x._fill_value if result.dtype == x.dtype else None
    )


def _required_count(op: str, options: Options) -> int:
    """The fewest valid elements of a window that is not short."""
    if options["reducer"] == "count":
        return 0
    min_count: int = options.get("min_count", options["window"] if op == "rolling" else 1)
    if options["reducer"] == "sum":
        return min_count
    rank: int = options.get("rank", 0)
    return max(min_count, -rank, rank + 1, int(options.get("ddof", 0)) + 1)
