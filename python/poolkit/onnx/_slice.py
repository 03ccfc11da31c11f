"""Slice, and Split as slices.

Slice clamps as Python does, except that a backward slice never starts before 0.
"""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError, UnsupportedError
from ._node import Integers, Node, axis_in, distinct_axes
from ._numpy_node import as_tensor, extent_of, numpy_node
from ._tensor import Array


def _start(start: int, step: int, extent: int | None) -> int | None:
    """The start that Python takes in ONNX's meaning, or None if that takes the unknown extent."""
    if step > 0 or start >= -1:
        return start
    return None if extent is None else max(start, -extent)


def _fixed_starts(
    shape: Sequence[int | None], starts: Integers, steps: Integers, axes: list[int]
) -> Integers | None:
    """The starts in Python's meaning, if they can be had without running the graph."""
    if isinstance(steps, Value):
        return None
    if min(steps, default=1) > 0:
        return starts
    if isinstance(starts, Value):
        return None
    found = list(map(_start, starts, steps, [shape[axis] for axis in axes]))
    return None if None in found else [start for start in found if start is not None]


def _bounds_of_all_axes(
    shape: list[int], starts: list[int], ends: list[int], axes: list[int], steps: list[int]
) -> list[list[int | None]]:
    """Rows of starts, stops and steps."""
    _check_lengths([starts, ends, axes, steps])
    bounds: list[list[int | None]] = [[0] * len(shape), list(shape), [1] * len(shape)]
    for i, axis in enumerate(distinct_axes(axes, len(shape))):
        bounds[0][axis] = _start(starts[i], steps[i], shape[axis])
        bounds[1][axis], bounds[2][axis] = ends[i], steps[i]
    return bounds


def _check_lengths(lists: Sequence[Integers | None]) -> int:
    """The one length of the lists that are given."""
    given = [entry for entry in lists if entry is not None]
    lengths = [entry.shape[0] if isinstance(entry, Value) else len(entry) for entry in given]
    known = {length for length in lengths if length is not None}
    if not known:
        raise UnsupportedError("the number of axes to slice is unknown")
    if len(known) > 1:
        raise InvalidArgumentError(f"starts, ends, axes and steps differ in length: {lengths}")
    return known.pop()


def translate(node: Node) -> Value:
    x = node.value(0)
    names = ("starts", "ends", "axes", "steps")
    starts, ends, axes, steps = lists = list(map(node.integers, names, range(1, 5)))
    assert starts is not None, "The schema requires them."
    assert ends is not None, "The schema requires them."
    if (count := _check_lengths(lists)) > x.ndim:
        raise InvalidArgumentError(f"there are {count} starts for a rank of {x.ndim}")
    axes = list(range(count)) if axes is None else axes
    steps = [1] * count if steps is None else steps
    if not isinstance(axes, Value):
        axes = distinct_axes(axes, x.ndim)
        if (fixed := _fixed_starts(x.shape, starts, steps, axes)) is not None:
            return poolkit.slice(x, fixed, ends, steps, axes)
    arguments = [poolkit.shape_of(x), starts, ends, axes, steps]
    bounds = node.computed(_bounds_of_all_axes, arguments, [3, x.ndim])
    if isinstance(axes, Value):
        return poolkit.slice(x, bounds[0], bounds[1], bounds[2], list(range(x.ndim)))
    # Naming only these axes keeps the extents of the others known.
    return poolkit.slice(x, poolkit.gather(bounds[0], axes), ends, steps, axes)


def _split_bounds(
    size: Array, split: Array | None = None, *, count: int, may_differ: bool
) -> Array:
    """Where each part starts, and where the last one ends."""
    extent = int(size)
    if split is not None:
        lengths = split.tolist()
    else:
        length = -(-extent // count)
        lengths = [length] * (count - 1) + [extent - length * (count - 1) if may_differ else length]
    if len(lengths) != count or min(lengths) < 0 or sum(lengths) != extent:
        parts = f"{count} parts" if split is None else f"{count} parts of the lengths {lengths}"
        raise InvalidArgumentError(f"an extent of {extent} cannot be split into {parts}")
    return np.array([0, *itertools.accumulate(lengths)], np.int64)


def split(node: Node) -> list[Value]:
    count, x = len(node.used), node.value(0)
    axis = axis_in("axis", node.attributes.get("axis", 0), x.ndim)
    lengths, stated = node.integers("split", 1), node.attributes.get("num_outputs")
    if stated is not None and (stated != count or lengths is not None):
        message = f"num_outputs must be {count}, and cannot be combined with split"
        raise InvalidArgumentError(message, argument="num_outputs", value=stated)
    inputs = [extent_of(node, x, axis), *([] if lengths is None else [as_tensor(node, lengths)])]
    function = partial(_split_bounds, count=count, may_differ=stated is not None)
    found = numpy_node(node, function, inputs, (count + 1,), "int64")
    array = found.array()
    bounds: Any = found.value() if array is None else array.tolist()
    return [
        poolkit.slice(x, bounds[i : i + 1], bounds[i + 1 : i + 2], axes=[axis])
        for i in range(count)
    ]
