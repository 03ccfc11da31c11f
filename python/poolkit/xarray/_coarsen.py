"""The statistics of `coarsen`, as functions for its `reduce`.

xarray then still trims, pads and reduces the coordinates, so labels are stock's to the last bit.
"""

import contextlib
import functools
import math
from typing import Any

import numpy as np
import xarray

from .. import _core
from .._base.errors import PoolkitError
from .._base.types import Options
from .._ops.filters import block_reduce
from . import _data

# With the keywords that each takes.
REDUCERS: dict[str, set[str]] = {
    **{reducer: {"skipna"} for reducer in ("max", "min", "mean", "median")},
    "sum": {"skipna", "min_count"},
    "var": {"skipna", "ddof"},
    "std": {"skipna", "ddof"},
    "count": set(),
}
_LONG_RUN = 16


def reduce_windows(reducer: str, windows: Any, /, keep_attrs: Any = None, **keywords: Any) -> Any:
    if not keywords.keys() <= REDUCERS[reducer]:
        return None
    return windows.reduce(functools.partial(_reduce, reducer), keep_attrs, **keywords)


def _reduce(reducer: str, blocks: Any, axis: tuple[int, ...], **keywords: Any) -> Any:
    """Each coarsened axis has been split in two. `axis` lists the inner ones, of the blocks."""
    taps = math.prod(blocks.shape[index] for index in axis)
    options = _options(reducer, blocks, taps, **keywords) if _data.is_served(blocks) else None
    if options is not None:
        if _data.is_lazy(blocks):
            return _reduce_chunks(reducer, blocks, axis, keywords)
        # A sum that overflows is refused, where stock's wraps around.
        with contextlib.suppress(PoolkitError):
            return _reduce_array(reducer, blocks, axis, options)
    return getattr(xarray.core.duck_array_ops, reducer)(blocks, axis=axis, **keywords)


def _options(
    reducer: str, blocks: Any, taps: int, skipna: Any = None, ddof: Any = 0, min_count: Any = None
) -> Options | None:
    is_float = blocks.dtype.kind == "f"
    # NumPy and numbagg give integers different dtypes when they are asked to skip NaNs.
    if (skipna and not is_float) or not _data.leaves_a_divisor(ddof, taps):
        return None
    if min_count is not None and not isinstance(min_count, int | np.integer):
        return None
    skips = is_float and (skipna is None or bool(skipna))
    is_one_ufunc = reducer in ("sum", "mean", "count") or (is_float and reducer in ("max", "min"))
    if is_one_ufunc and not skips and _has_long_runs(blocks):
        return None
    options: Options = {"missing": math.nan if skips else None, "ddof": ddof}
    if reducer == "sum":
        options["min_count"] = (skips and min_count) or 0
    return options


def _has_long_runs(blocks: Any) -> bool:
    """NumPy's inner loop is then long enough to go as fast as memory does."""
    if _data.is_lazy(blocks):
        return False
    axes = zip(map(abs, blocks.strides), blocks.shape, strict=True)
    _, run = min((axis for axis in axes if axis[1] > 1), default=(0, 1))
    return bool(run >= _LONG_RUN)


def _reduce_array(reducer: str, blocks: Any, axis: tuple[int, ...], options: Options) -> Any:
    shape: list[int] = []
    block: list[int] = []
    for index, extent in enumerate(blocks.shape):
        if index in axis:
            shape[-1] *= extent
            block[-1] = extent
        else:
            shape.append(extent)
            block.append(1)
    return block_reduce(blocks.reshape(shape), reducer, block, **options)


def _reduce_chunks(reducer: str, blocks: Any, axis: tuple[int, ...], keywords: Options) -> Any:
    """Dask's reshape has cut the chunks between blocks."""
    one = np.zeros(1, blocks.dtype)
    dtype = np.dtype(np.int64) if reducer == "count" else getattr(np, reducer)(one).dtype
    return blocks.map_blocks(
        functools.partial(_reduce_chunk, reducer, axis=axis, **keywords),
        drop_axis=axis,
        dtype=dtype,
        meta=np.empty((0,) * (blocks.ndim - len(axis)), dtype),
    )


def _reduce_chunk(reducer: str, chunk: Any, **keywords: Any) -> Any:
    # The other cores are busy with other chunks.
    was_serial = _core.exchange_serial(True)
    try:
        return _reduce(reducer, chunk, **keywords)
    finally:
        _core.exchange_serial(was_serial)
