"""`poolkit run` for the filters, which go through a file in pieces."""

import contextlib
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core
from .._base.dtypes import name_of
from .._base.types import Options
from .._ops.filter_call import filter_array
from .._ops.filter_pieces import Axis, axes_of, filter_piece
from . import _alpha, _arrays, _atomic, _files, _footprints, _outputs, _pictures, _pieces, _results
from ._failure import CommandError
from ._source import Source

# The reducers whose results are colours, like their inputs.
_KEEP_VALUES = ("max", "min", "mean", "median", "rank", "mode")
_SECONDS_BEFORE_PROGRESS = 1


def _place_windows(op: str, options: Options, source: Source, footprint: str | None) -> None:
    """Fills in the footprint and, for a picture, axes that leave its channels apart."""
    rank = len(source.shape)
    count = rank if source.channels is None else min(rank - 1, 3)
    if footprint is not None:
        if "footprint" in options:
            raise CommandError("--footprint and footprint= cannot both be given")
        count = np.size(options["axes"]) if "axes" in options else count
        options["footprint"] = _footprints.named(footprint, count)
    if source.channels is None or "axes" in options:
        return
    if op == "rolling":
        options.setdefault("axis", 0 if rank > 3 else 1)
        return
    if "footprint" in options:
        count = options["footprint"].ndim
    elif isinstance(extents := options.get("window") or options.get("block"), tuple):
        count = len(extents) if len(extents) > 1 else count
    options["axes"] = tuple(range(max(rank - 1 - count, 0), rank - 1))


def _plan(op: str, source: Source, dtype: str | None, options: Options, output: Path) -> _core.Plan:
    """From a picture to a picture, a result keeps its type if that can hold short windows."""
    name = dtype or name_of(op, source.dtype)
    is_picture = source.channels is not None and output.suffix.lower() != ".npy"
    if is_picture and options.get("reducer") in _KEEP_VALUES and "result_dtype" not in options:
        with contextlib.suppress(poolkit.InvalidArgumentError):
            return _core.plan(op, source.shape, name, options | {"result_dtype": name})
    return _core.plan(op, source.shape, name, options)


def _kept_channels(source: Source, axes: list[Axis], options: Options) -> _pictures.Channels | None:
    if source.channels is None or options["reducer"] not in _KEEP_VALUES:
        return None
    last = axes[-1]
    return None if last.before or last.after or last.block > 1 else source.channels


def _run(plan: _core.Plan, source: Source, dtype: str | None, output: Path, progress: Any) -> None:
    op, options, axes = plan.op, plan.options, axes_of(plan)
    channels = _kept_channels(source, axes, options)

    def converted(x: NDArray[Any]) -> NDArray[Any]:
        if source.channels is not None and dtype == "bool":
            return x.astype(bool)
        return x if dtype is None else _arrays.converted(x, dtype)

    def result_of(piece: _pieces.Piece) -> Any:
        def run(x: Any, options: Options) -> Any:
            return filter_piece(filter_array, op, x, options, tuple(span.kept for span in piece))

        x = converted(_pieces.read(source, piece))
        if channels is None or channels.alpha is None:
            return run(x, options)
        return _alpha.filter_with_alpha(run, x, options, channels.alpha)

    empty = _files.Input(np.zeros((0,) * len(axes), source.dtype), source.channels)
    result_dtype = filter_array(op, converted(empty.array), options).dtype
    is_fortran = source.is_fortran and output.suffix.lower() == ".npy"
    order = range(source.separable)[:: -1 if is_fortran else 1]

    def results() -> Iterator[NDArray[Any]]:
        for piece in _pieces.cut(axes, order, max(source.dtype.itemsize, result_dtype.itemsize)):
            result = result_of(piece)
            yield result
            progress.update(result.size)
            del result  # It would otherwise live while the next is made.

    like = np.broadcast_to(np.zeros((), result_dtype), plan.output_shape)
    described = _outputs.Result(
        like,
        _results.layout_of(like, op, options, empty),
        empty,
        channels,
        has_source_scale=empty.is_picture and source.dtype.kind in "iu",
        has_stated_dtype=True,
    )
    _atomic.write_all({output: _outputs.piecewise_writer(output, described, results(), is_fortran)})


def run(problem: str, path: Path, output: Path, footprint: str | None) -> None:
    """The problem's shape and dtype default to the file's."""
    op, shape, dtype, _, options = _core.parse(problem)
    if re.search(r"(?i)\saxis=", problem):
        options.setdefault("axis", -1)  # Parsing leaves out a default, which is not a picture's.
    with _pictures.needing_the_extra(op):
        from tqdm import tqdm  # noqa: PLC0415 - optional
    with _files.opened(path) as source:
        if shape not in (None, source.shape):
            raise CommandError(f"shape is {list(shape or ())} but {path} has {list(source.shape)}")
        _place_windows(op, options, source, footprint)
        plan = _plan(op, source, dtype, options, output)
        if 0 in plan.output_shape and 0 not in source.shape:
            raise CommandError(
                f"the block does not fit: along axis {plan.output_shape.index(0)} it is wider than "
                "the input, so the result would be empty; choose a smaller one or edge=partial"
            )
        total, delay = math.prod(plan.output_shape), _SECONDS_BEFORE_PROGRESS
        with tqdm(total=total, unit=" values", unit_scale=True, delay=delay, disable=None) as bar:
            _run(plan, source, dtype, output, bar)
