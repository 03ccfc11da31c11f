"""Pad, as a gather along each padded axis."""

from functools import partial

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError
from ._node import Integers, Node, distinct_axes
from ._numpy_node import as_tensor, check_scalar, extent_of, numpy_node
from ._tensor import Array, Tensor
from ._types import common_dtype

_MODES = {mode: mode for mode in ("constant", "edge", "reflect", "wrap")}


def _padding(pads: list[int], axes: list[int], rank: int) -> list[tuple[int, int]]:
    """The padding before and after each axis of the tensor."""
    if len(pads) != 2 * len(axes):
        message = f"pads must have {2 * len(axes)} values but has {len(pads)}"
        raise InvalidArgumentError(message, argument="pads")
    padding = [(0, 0)] * rank
    for i, axis in enumerate(distinct_axes(axes, rank)):
        padding[axis] = pads[i], pads[len(axes) + i]
    return padding


def _padded_extent(extent: int, before: int, after: int) -> int:
    if extent + before + after < 0:
        message = f"pads of {before} and {after} remove more than the extent, {extent}"
        raise InvalidArgumentError(message, argument="pads")
    return extent + before + after


def _sources(size: Array, pads: Array, axes: Array, *, mode: str, axis: int, rank: int) -> Array:
    """The index that each position of the padded axis reads, or -1 for the constant."""
    extent = int(size)
    before, after = _padding(pads.tolist(), axes.tolist(), rank)[axis]
    positions = np.arange(_padded_extent(extent, before, after), dtype=np.int64) - before
    if mode == "constant" or not positions.size:
        return np.where((positions >= 0) & (positions < extent), positions, -1)
    # Negative padding crops first, and the mode repeats what is left.
    first, end = max(-before, 0), extent + min(after, 0)
    if end <= first:
        raise InvalidArgumentError(f"the mode {mode!r} cannot pad dimension {axis}, which is empty")
    if mode == "edge":
        return np.clip(positions, first, end - 1)
    if mode == "wrap":
        return first + (positions - first) % (end - first)
    period = max(2 * (end - first - 1), 1)
    phase = (positions - first) % period
    result: Array = first + np.minimum(phase, period - phase)
    return result


def _constant(node: Node, x: Value) -> Tensor | None:
    """The padding value, or None if all its bits are 0, which `gather` fills in by itself."""
    constant = node.tensor(2)
    if "value" in node.attributes:
        stated = node.graph.constant(np.float32(node.attributes["value"]))
        constant = Tensor(node.graph, poolkit.cast(stated, x.dtype), fixed=True)
    if constant is None:
        return None
    check_scalar("constant_value", constant)
    common_dtype([x, constant.value()])
    array = constant.array()
    return constant if array is None or any(array.tobytes()) else None


def _filled(x: Array, constant: Array, *sources: Array, axes: list[int]) -> Array:
    for axis, indices in zip(axes, sources, strict=True):
        np.moveaxis(x, axis, 0)[indices < 0] = constant.reshape(())
    return x


def _lists(node: Node, rank: int) -> tuple[Integers, Integers]:
    pads = node.integers("paddings" if "paddings" in node.attributes else "pads", 1)
    assert pads is not None, "The schema requires them."
    axes = node.integers("axes", 3)
    return pads, list(range(rank)) if axes is None else axes


def pad(node: Node) -> Value:
    mode = node.choice("mode", _MODES, "constant")
    x = node.value(0)
    pads, axes = _lists(node, x.ndim)
    lists = [as_tensor(node, pads), as_tensor(node, axes)]
    lengths: dict[int, int | None]
    if isinstance(pads, Value) or isinstance(axes, Value):
        named = range(x.ndim) if isinstance(axes, Value) else distinct_axes(axes, x.ndim)
        lengths = dict.fromkeys(named)
    else:
        pairs = zip(x.shape, _padding(pads, axes, x.ndim), strict=True)
        lengths = {
            axis: None if extent is None else _padded_extent(extent, *padding)
            for axis, (extent, padding) in enumerate(pairs)
            if any(padding)
        }

    result, sources = x, []
    for axis, length in lengths.items():
        function = partial(_sources, mode=mode, axis=axis, rank=x.ndim)
        inputs = [extent_of(node, x, axis), *lists]
        sources.append(numpy_node(node, function, inputs, (length,), "int64"))
        result = poolkit.gather(result, sources[-1].value(), axis, check=False)
    if mode != "constant" or (constant := _constant(node, x)) is None or not sources:
        return result
    inputs = [Tensor(node.graph, result), constant, *sources]
    fill = partial(_filled, axes=list(lengths))
    return numpy_node(node, fill, inputs, lambda shape, *_: shape, x.dtype).value()
