"""`value[key]`, as slices, gathers and new axes."""

import operator
from typing import Any, Protocol, TypeVar

from .. import _core
from .._arrays.literals import read_indices
from .._base.errors import InvalidArgumentError, UnsupportedError, refusal, shown
from .._base.symbolic import Symbolic
from .._ops.select import gather

_OP = "index"
_INT64_MAX = 2**63 - 1


class _Indexable(Protocol):
    """What indexing needs of a `Value`."""

    @property
    def shape(self) -> tuple[Any, ...]: ...
    @property
    def ndim(self) -> int: ...
    def _then(self: "V", builder: Any, *options: object, arguments: Any = None) -> "V": ...


V = TypeVar("V", bound=_Indexable)


def slice_arguments(
    starts: Any, stops: Any, steps: Any, axes: Any
) -> tuple[dict[str, object], dict[str, Any]]:
    """The arguments of a slice node by name: the fixed ones, and those that values give."""
    bounds = {"starts": starts, "stops": stops} | ({} if steps is None else {"steps": steps})
    arguments = {key: given for key, given in bounds.items() if isinstance(given, Symbolic)}
    lists: dict[str, object] = {key: given for key, given in bounds.items() if key not in arguments}
    if axes is not None:
        lists["axes"] = axes
    return lists, arguments


def _slice(x: V, *bounds: Any) -> V:
    lists, arguments = slice_arguments(*bounds)
    return x._then(_core.slice, lists, arguments=arguments)


def _integer(given: Any) -> int:
    """Clamped to 64 bits, whose limits lie beyond either end of any axis."""
    try:
        if not isinstance(given, bool):
            return max(-_INT64_MAX, min(operator.index(given), _INT64_MAX))
    except TypeError:
        pass
    raise refusal(_OP, "key", f"must have an integer in place of {shown(given)}")


def _is_integer(entry: object) -> bool:
    return hasattr(entry, "__index__") and not getattr(entry, "ndim", 0)


def _entries_of(x: _Indexable, key: Any) -> list[Any]:
    """One for each axis of `x`, and a None for each new one."""
    entries = list(key) if isinstance(key, tuple) else [key]
    dots = [position for position, entry in enumerate(entries) if entry is Ellipsis]
    count = sum(entry is not None for entry in entries) - len(dots)
    if len(dots) > 1:
        raise refusal(_OP, "key", "must have one ... at most")
    if count > x.ndim:
        raise refusal(_OP, "key", f"must index {x.ndim} axes at most but indexes {count}")
    position = dots[0] if dots else len(entries)
    entries[position : position + 1] = [slice(None)] * (x.ndim - count)
    return [_integer(entry) if _is_integer(entry) else entry for entry in entries]


def _bounds_of(cut: slice) -> tuple[Any, Any, int]:
    step = 1 if cut.step is None else _integer(cut.step)
    start, stop = (
        default if given is None else given if isinstance(given, Symbolic) else _integer(given)
        for given, default in zip(
            (cut.start, cut.stop),
            (0, _INT64_MAX) if step > 0 else (_INT64_MAX, -_INT64_MAX),
            strict=True,
        )
    )
    return start, stop, step


def _sliced(x: V, cuts: dict[int, slice]) -> V:
    """One node takes all the fixed bounds."""
    fixed = []
    for axis, cut in cuts.items():
        start, stop, step = _bounds_of(cut)
        if isinstance(start, Symbolic) or isinstance(stop, Symbolic):
            x = _slice(x, start, stop, step, axis)
        elif (start, stop, step) != (0, _INT64_MAX, 1):
            fixed.append((start, stop, step, axis))
    return _slice(x, *zip(*fixed, strict=True)) if fixed else x


def _at(x: V, axis: int, index: int) -> V:
    extent = x.shape[axis]
    if extent is None:
        if index >= 0:
            return gather(x, index, axis)
        return gather(_slice(x, index, index + 1 or _INT64_MAX, 1, axis), 0, axis)
    if not -extent <= index < extent:
        message = f"key for dimension {axis} must be in the range [{-extent}, {extent})"
        raise InvalidArgumentError(f"{_OP}: {message} but is {index}", _OP, "key", axis, index)
    return gather(x, index % extent, axis, check=False)


def _with_new_axes(x: V, are_new: list[bool]) -> V:
    """They are added at the end, where a reshape can keep unknown extents, and then moved."""
    old, new = iter(range(x.ndim)), iter(range(x.ndim, len(are_new)))
    axes = [next(new if is_new else old) for is_new in are_new]
    x = x._then(_core.reshape, ["same"] * x.ndim + [1] * sum(are_new), False)
    return x if axes == sorted(axes) else x._then(_core.transpose, axes)


def indexed(x: V, key: Any) -> V:
    entries = _entries_of(x, key)
    per_axis = dict(enumerate(entry for entry in entries if entry is not None))
    cuts = {axis: entry for axis, entry in per_axis.items() if isinstance(entry, slice)}
    picks = {axis: entry for axis, entry in per_axis.items() if axis not in cuts}
    ranks = {
        axis: len(read_indices(_OP, "key", entry).array.shape) for axis, entry in picks.items()
    }
    if len(picks) > 1 and any(ranks.values()):
        message = "must have only slices beside a list of indices. Index in two steps"
        raise refusal(_OP, "key", message, UnsupportedError)

    x = _sliced(x, cuts)
    for axis, entry in reversed(picks.items()):
        x = _at(x, axis, entry) if isinstance(entry, int) else gather(x, entry, axis)
    axes = iter(per_axis)
    are_new: list[bool] = []
    for entry in entries:
        are_new += [True] if entry is None else [False] * ranks.get(next(axes), 1)
    return _with_new_axes(x, are_new) if any(are_new) else x
