"""The filters on Dask arrays. Only a call that has one imports this."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap

from .. import _core
from .._base import dtypes
from .._base.errors import refusal
from .._base.types import Options
from .filter_pieces import Axis, Filter, axes_of, filter_piece

Chunks = tuple[int, ...]


def _filter_chunk(
    run: Filter,
    op: str,
    options: Options,
    kept: list[list[slice]],
    chunk: Any,
    block_id: tuple[int, ...],
) -> Any:
    # Dask has a thread for each core already, in one process or in many.
    was_serial = _core.exchange_serial(True)
    try:
        part = tuple(parts[number] for parts, number in zip(kept, block_id, strict=True))
        return filter_piece(run, op, chunk, options, part)
    finally:
        _core.exchange_serial(was_serial)


def _whole_blocks(axis: Axis, chunks: Chunks) -> Chunks:
    """Chunks that no block straddles. New ones are of one size, as Zarr needs them."""
    if any(size % axis.block for size in chunks[:-1]):
        size = max(max(chunks) // axis.block, 1) * axis.block
        chunks = (size,) * (axis.extent // size) + (axis.extent % size,)
    chunks = tuple(filter(None, chunks))
    is_trimmed = axis.outputs * axis.block < axis.extent
    if is_trimmed and len(chunks) > 1 and chunks[-1] < axis.block:
        return (*chunks[:-2], sum(chunks[-2:]))
    return chunks


def _wider_than_halo(axis: Axis, chunks: Chunks) -> Chunks:
    """A halo then comes from one neighbour, and with it each chunk holds a whole window."""
    least = min(max(axis.before, axis.after) + 1, axis.extent)
    return tuple(ensure_minimum_chunksize(least, tuple(filter(None, chunks))))


def _kept(axis: Axis, chunks: Chunks) -> list[slice]:
    """The part of each chunk's result that is not halo."""
    if axis.block > 1:
        *inner, _ = (size // axis.block for size in chunks)
        return [slice(0, size) for size in (*inner, axis.outputs - sum(inner))]
    first = axis.before if axis.wraps and len(chunks) > 1 else 0
    starts = [first] + [axis.before] * (len(chunks) - 1)
    return [slice(start, start + size) for start, size in zip(starts, chunks, strict=True)]


def filter_lazily(run: Filter, op: str, x: Any, options: Options) -> Any:
    """Checks the arguments now, and computes nothing."""
    if any(map(math.isnan, x.shape)):
        message = "must have known chunk sizes. Call its compute_chunk_sizes() first"
        raise refusal(op, "x", message)
    # A mask marks short windows, so an integer result needs no value that stands for them.
    unplanned = {"min_count": options.get("min_count")} if np.ma.isMaskedArray(x._meta) else {}
    planned = options | dict.fromkeys(unplanned, 0)
    plan = _core.plan(op, x.shape, dtypes.name_of(op, x.dtype), planned)
    options = plan.options | unplanned  # The caller cannot change a copy before the graph runs.
    if x.size == 0:
        return da.from_array(run(op, np.zeros_like(x._meta, shape=x.shape), options), chunks=-1)

    axes = axes_of(plan)
    fit = _whole_blocks if op == "block_reduce" else _wider_than_halo
    pieces = x.rechunk(tuple(map(fit, axes, x.chunks)))
    kept = list(map(_kept, axes, pieces.chunks))
    depths, boundaries = {}, {}
    for at, axis in enumerate(axes):
        if pieces.numblocks[at] > 1 and (axis.before or axis.after):
            depths[at] = axis.before if axis.wraps else (axis.before, axis.after)
            boundaries[at] = "periodic" if axis.wraps else "none"
    if depths:
        pieces = overlap(pieces, depths, boundaries, allow_rechunk=False)
    result = pieces.map_blocks(
        partial(_filter_chunk, run, op, options, kept),
        token=op,
        chunks=tuple(tuple(part.stop - part.start for part in parts) for parts in kept),
        meta=run(op, np.zeros_like(x._meta), options),
    )
    return result if op == "block_reduce" else result.rechunk(x.chunks)
