"""Cutting a filter's work into pieces whose results follow one another in the output file."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._ops.filter_pieces import Axis
from ._source import Source

PIECE_BYTES = 2**24
# A piece has at least so many outputs for each element of halo, whose results are wasted.
_OUTPUTS_PER_HALO = 4


class Span(NamedTuple):
    """A piece along one axis."""

    inputs: tuple[slice, ...]
    """They are joined. There are several where a halo wraps around."""
    kept: slice


Piece = tuple[Span, ...]


def _span(axis: Axis, start: int, stop: int) -> Span:
    """For the outputs from `start` to `stop`."""
    if axis.block > 1:
        return Span((slice(start * axis.block, stop * axis.block),), slice(None))
    begin, end, extent = start - axis.before, stop + axis.after, axis.extent
    inputs: tuple[slice, ...]
    if axis.wraps and begin < 0 and end - begin < extent:
        inputs = (slice(begin, None), slice(end))
    elif axis.wraps and end > extent and end - begin < extent:
        inputs = (slice(begin, None), slice(end - extent))
    elif axis.wraps and end - begin >= extent:
        begin, inputs = 0, (slice(None),)
    else:
        # A short last piece still holds a whole window, as the array does.
        begin = max(min(begin, extent - axis.before - axis.after - 1), 0)
        inputs = (slice(begin, end),)
    return Span(inputs, slice(start - begin, stop - begin))


def cut(axes: Sequence[Axis], order: Sequence[int], item_size: int) -> Iterator[Piece]:
    """`order` has the axes that may be cut, from the output file's outermost on."""
    spans = [[Span((slice(None),), slice(None))] for _ in axes]
    size = item_size * math.prod(axis.extent for axis in axes)
    for at in order if all(axis.outputs for axis in axes) else ():
        axis = axes[at]
        if axis.outputs == 1:
            continue
        size = size // axis.extent * axis.block
        step = max(PIECE_BYTES // size, _OUTPUTS_PER_HALO * (axis.before + axis.after), 1)
        starts = range(0, axis.outputs, step)
        spans[at] = [_span(axis, start, min(start + step, axis.outputs)) for start in starts]
        if step > 1:
            break
    if list(order) == sorted(order):
        return itertools.product(*spans)
    return (piece[::-1] for piece in itertools.product(*reversed(spans)))


def read(source: Source, piece: Piece) -> NDArray[Any]:
    """The piece's input, with its halo."""
    parts = list(map(source.read, itertools.product(*(span.inputs for span in piece))))
    wrapped = [at for at, span in enumerate(piece) if len(span.inputs) > 1]
    return np.concatenate(parts, wrapped[0]) if wrapped else parts[0]
