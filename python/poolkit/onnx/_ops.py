"""The table of the standard ops that can be imported."""

from collections.abc import Callable
from dataclasses import dataclass

import poolkit

from .. import Value
from . import _elements, _pools, _select, _shapes, _slice, _unpool
from ._node import Node
from ._tensor import Array, Tensor

Result = Value | Array | Tensor


@dataclass(frozen=True)
class Op:
    """How to import one op.

    Attributes:
        translate: Gives the outputs, of which unused ones at the end may be left out.
        signs_from: The inputs that a negative element of the result must have come from, or None
            if the op can make one. It spares most Gather nodes a search for negative indices.
    """

    translate: Callable[[Node], Result | list[Value]]
    signs_from: slice | None = None


_NONE, _FIRST, _ALL = slice(0), slice(1), slice(None)

OPS = {
    "And": Op(_select.binary(poolkit.logical_and)),
    "AveragePool": Op(_pools.average_pool),
    "Cast": Op(_elements.cast),
    "CastLike": Op(_elements.cast_like),
    "Concat": Op(_shapes.concat, _ALL),
    "Constant": Op(_elements.constant),
    "DepthToSpace": Op(_pools.depth_to_space),
    "Equal": Op(_select.binary(poolkit.equal)),
    "Flatten": Op(_shapes.flatten, _FIRST),
    "Gather": Op(_select.gather, _FIRST),
    "GlobalAveragePool": Op(_pools.global_average_pool),
    "GlobalLpPool": Op(_pools.global_lp_pool),
    "GlobalMaxPool": Op(_pools.global_max_pool),
    "Greater": Op(_select.binary(poolkit.greater)),
    "Identity": Op(_elements.identity),
    "Less": Op(_select.binary(lambda a, b: poolkit.greater(b, a))),
    "LpPool": Op(_pools.lp_pool),
    "MaxPool": Op(_pools.max_pool),
    "MaxUnpool": Op(_unpool.max_unpool),
    "NonZero": Op(_select.non_zero, _NONE),
    "Reshape": Op(_shapes.reshape, _FIRST),
    "RoiAlign": Op(_pools.roi_align),
    "Shape": Op(_shapes.shape, _NONE),
    "Slice": Op(_slice.translate, _FIRST),
    "SpaceToDepth": Op(_pools.space_to_depth),
    "Squeeze": Op(_shapes.squeeze, _FIRST),
    "Transpose": Op(_shapes.transpose, _FIRST),
    "Unsqueeze": Op(_shapes.unsqueeze, _FIRST),
}
