"""Split, as slices."""

import itertools
from functools import partial
from typing import Any

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError
from ._node import Node, axis_in
from ._numpy_node import as_tensor, extent_of, numpy_node
from ._tensor import Array


def _bounds(size: Array, split: Array | None = None, *, count: int, may_differ: bool) -> Array:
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
    function = partial(_bounds, count=count, may_differ=stated is not None)
    found = numpy_node(node, function, inputs, (count + 1,), "int64")
    array = found.array()
    bounds: Any = found.value() if array is None else array.tolist()
    return [
        poolkit.slice(x, bounds[i : i + 1], bounds[i + 1 : i + 2], axes=[axis])
        for i in range(count)
    ]
