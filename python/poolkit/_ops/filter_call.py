"""What the three filters do beyond other ops: masked arrays, a result's dtype, and `out=x`."""

import contextlib
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import array_likes, foreign, outputs
from .._arrays.arguments import read_inputs
from .._arrays.inputs import view
from .._base import dtypes
from .._base.dlpack import is_from
from .._base.errors import PoolkitError, UnsupportedError, copying, refusal
from .._base.symbolic import Symbolic
from .._base.types import Array, Options
from .._dispatch import apply, run_plan
from .filter_labels import filter_labelled, is_labelled
from .filter_pieces import axes_of


def apply_filter(
    op: str, x: Array, options: Options, dtype: Any, out: Any, name: str | None
) -> Array:
    """`options` lacks only "result_dtype", which is the library's name for `dtype`."""
    try:
        if dtype is not None:
            options["result_dtype"] = _result_dtype(op, dtype)
        result: Array = filter_array(op, x, options, out, name)
    except PoolkitError as error:
        error.args = (str(error).replace("result_dtype", "dtype"),)
        if error.argument == "result_dtype":
            error.argument = "dtype"
        raise
    return result


def _filter_chunk(op: str, x: Any, options: Options) -> Any:
    return apply_filter(op, x, options, None, None, None)


def filter_array(
    op: str, x: Any, options: Options, out: Any = None, name: str | None = None
) -> Any:
    """The one place that looks at what kind of array `x` is."""
    if out is None and options.get("result_dtype") in ("bfloat16", "bf16"):
        _check_is_bfloat16(op, x)
    if type(x) is not np.ndarray:
        if _is_masked(x):
            return _filter_masked(op, x, options, out)
        if is_labelled(x):
            run = partial(filter_array, op, out=out, name=name)
            return filter_labelled(run, op, x, options, has_out=out is not None)
        if is_from(x, "dask.array", "Array"):
            if out is not None:
                raise refusal(op, "out", "must be None for a Dask array, whose result is lazy")
            from .filter_dask import filter_lazily  # noqa: PLC0415 - optional

            return filter_lazily(_filter_chunk, op, x, options)
        if isinstance(x, list | tuple | range):
            items, x = x, array_likes.convert(op, "x", x)
            array_likes.check_items(op, "x", items)
    return apply(op, (x,), options, None, name) if out is None else _into(op, (x,), options, out)


def _check_is_bfloat16(op: str, x: Any) -> None:
    """NumPy has no such type of its own, so a new result can only take it from `x`."""
    if not isinstance(x, Symbolic) and "bfloat16" not in str(getattr(x, "dtype", "")):
        message = "can be bfloat16 only if x is, or if out is given"
        raise refusal(op, "result_dtype", message, UnsupportedError)


def _result_dtype(op: str, dtype: Any) -> str:
    if isinstance(dtype, str) and dtype in ("i8", "u8"):
        message = f"must be a full name, since {dtype!r} has 64 bits in NumPy and 8 in poolkit"
        raise refusal(op, "dtype", message)
    if isinstance(dtype, str) and not _core.dtype_name(dtype):
        with contextlib.suppress(TypeError, ValueError, SyntaxError):  # Planning refuses it.
            dtype = np.dtype(dtype)
    return dtypes.name_from(op, dtype)


def _needs_staging(out: NDArray[Any], inputs: Sequence[NDArray[Any]]) -> bool:
    """An `out` that is read-only goes on to be refused."""
    return any(np.may_share_memory(out, array) for array in inputs) and out.flags.writeable


def _into(op: str, arrays: tuple[Any, ...], options: Options, out: Any) -> Any:
    if type(arrays[0]) is type(out) is np.ndarray and not _needs_staging(out, arrays):
        return apply(op, arrays, options, out, None)
    inputs = read_inputs(op, arrays, options)
    if not isinstance(inputs[0].array, np.ndarray):
        return apply(op, arrays, options, out, None)  # It refuses a graph's value and CUDA.
    plan = _core.plan_for(op, inputs, options)
    target = view(op, "out", out, writable=True)
    array = target.array
    # A byte-swapped input has been copied, but may still be its own `out`.
    memory = [o.source if isinstance(o.source, np.ndarray) else o.array for o in inputs]
    if not (isinstance(array, np.ndarray) and _needs_staging(array, memory)):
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
    if out is not None and not _is_masked(out):
        raise refusal(op, "out", "must be a masked array, as x is")
    arrays = (x.data,) if x.mask is np.ma.nomask else (x.data, x.mask)
    inputs = read_inputs(op, arrays, options)
    # The mask marks short windows, so an integer result needs no value that stands for them.
    plan = _core.plan_for(op, inputs, options | {"min_count": 0})
    counting = {"reducer": "count", "rank": None, "ddof": 0, "result_dtype": _count_dtype(plan)}
    counts = _core.plan_for(op, inputs, options | counting)
    required = _required_count(plan.options, _min_count(op, counts.options))
    mask = run_plan(counts, inputs, None, True) < required
    options = options | {"min_count": 0}
    if out is not None:
        _into(op, arrays, options, out.data)
        out.mask = mask
        return out
    result = run_plan(plan, inputs, None, True)
    # The public attribute would give NumPy's default, which need not fit the dtype.
    fill_value = x._fill_value if result.dtype == x.dtype else None
    return np.ma.MaskedArray(result, mask, fill_value=fill_value)


def _count_dtype(plan: _core.Plan) -> str:
    """The narrowest that holds any window's count, since int64 would pass the bound on scratch."""
    most = math.prod(
        min(axis.block, axis.extent) if axis.block > 1 else before + 1 + after
        for axis, (before, after) in zip(axes_of(plan), plan.padding, strict=True)
    )
    return np.min_scalar_type(min(most, 2**63)).name


def _min_count(op: str, options: Options) -> int:
    default: int = options["window"] if op == "rolling" else 1
    return int(options.get("min_count", default))


def _required_count(options: Options, min_count: int) -> int:
    """The fewest valid elements of a window that is not short."""
    if options["reducer"] in ("count", "sum"):
        return min_count if options["reducer"] == "sum" else 0
    rank: int = options.get("rank", 0)
    return max(min_count, -rank, rank + 1, int(options.get("ddof", 0)) + 1)
