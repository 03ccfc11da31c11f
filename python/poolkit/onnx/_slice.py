"""Slice. It clamps as Python does, except that a backward slice never starts before 0."""

from collections.abc import Sequence

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError, UnsupportedError
from ._node import Integers, Node, distinct_axes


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
