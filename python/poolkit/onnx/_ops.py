"""The table of the standard ops that can be imported."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import poolkit

from .. import Value
from . import (
    _arithmetic,
    _elements,
    _fills,
    _max_pool,
    _pad,
    _pools,
    _reduce,
    _roi_pool,
    _scatter,
    _select,
    _shapes,
    _slice,
    _unpool,
)
from ._node import Node
from ._tensor import Array, Tensor
from ._types import FLOATS, NUMBERS

Result = Value | Array | Tensor


@dataclass(frozen=True)
class Op:
    """How to import one op.

    Attributes:
        translate: Gives the outputs, of which unused ones at the end may be left out.
        signs_from: The inputs that a negative element of the result must have come from, or None
            if the op can make one. It spares most Gather nodes a search for negative indices.
    """

    translate: Callable[[Node], Result | list[Value] | list[Value | Tensor]]
    signs_from: slice | None = None


_NONE, _FIRST, _ALL = slice(0), slice(1), slice(None)

OPS = {
    "Abs": Op(_arithmetic.unary(np.abs, NUMBERS)),
    "Add": Op(_arithmetic.binary(np.add)),
    "And": Op(_select.binary(poolkit.logical_and)),
    "ArgMax": Op(_reduce.arg_reduction(poolkit.max_pool)),
    "ArgMin": Op(_reduce.arg_reduction(poolkit.min_pool)),
    "AveragePool": Op(_pools.average_pool),
    "Cast": Op(_elements.cast),
    "CastLike": Op(_elements.cast_like),
    "Clip": Op(_arithmetic.clip),
    "Concat": Op(_shapes.concat, _ALL),
    "Constant": Op(_elements.constant),
    "ConstantOfShape": Op(_fills.constant_of_shape),
    "DepthToSpace": Op(_pools.depth_to_space),
    "Div": Op(_arithmetic.binary(_arithmetic.divide)),
    "Equal": Op(_select.binary(poolkit.equal)),
    "Expand": Op(_fills.expand),
    "Flatten": Op(_shapes.flatten, _FIRST),
    "Floor": Op(_arithmetic.unary(np.floor, FLOATS)),
    "Gather": Op(_select.gather, _FIRST),
    "GatherND": Op(_scatter.gather_nd),
    "GlobalAveragePool": Op(_pools.global_average_pool),
    "GlobalLpPool": Op(_pools.global_lp_pool),
    "GlobalMaxPool": Op(_pools.global_max_pool),
    "Greater": Op(_select.binary(poolkit.greater)),
    "GreaterOrEqual": Op(_select.binary(_select.at_least)),
    "Identity": Op(_elements.identity),
    "Less": Op(_select.binary(lambda a, b: poolkit.greater(b, a))),
    "LessOrEqual": Op(_select.binary(lambda a, b: _select.at_least(b, a))),
    "Log": Op(_arithmetic.unary(np.log, FLOATS)),
    "LpPool": Op(_pools.lp_pool),
    "Max": Op(_arithmetic.variadic(_arithmetic.maximum)),
    "MaxPool": Op(_max_pool.max_pool),
    "MaxRoiPool": Op(_roi_pool.max_roi_pool),
    "MaxUnpool": Op(_unpool.max_unpool),
    "Min": Op(_arithmetic.variadic(_arithmetic.minimum)),
    "Mul": Op(_arithmetic.binary(np.multiply)),
    "Neg": Op(_arithmetic.unary(np.negative, NUMBERS)),
    "NonZero": Op(_select.non_zero, _NONE),
    "Not": Op(_select.logical_not),
    "Or": Op(_select.binary(_select.logical_or)),
    "Pad": Op(_pad.pad),
    "Pow": Op(_arithmetic.power),
    "Range": Op(_fills.arange),
    "ReduceMax": Op(_reduce.reduction(poolkit.global_max_pool)),
    "ReduceMean": Op(_reduce.reduction(poolkit.global_avg_pool, refuses_integers=True)),
    "ReduceMin": Op(_reduce.reduction(_reduce.minimum)),
    "ReduceSum": Op(_reduce.reduction(_reduce.total)),
    "Relu": Op(_arithmetic.unary(_arithmetic.relu, NUMBERS)),
    "Reshape": Op(_shapes.reshape, _FIRST),
    "RoiAlign": Op(_pools.roi_align),
    "ScatterElements": Op(_scatter.scatter_elements),
    "ScatterND": Op(_scatter.scatter_nd),
    "Shape": Op(_shapes.shape, _NONE),
    "Sign": Op(_arithmetic.unary(_arithmetic.sign, NUMBERS)),
    "Slice": Op(lambda node: _max_pool.plane_starts(node) or _slice.translate(node), _FIRST),
    "SpaceToDepth": Op(_pools.space_to_depth),
    "Split": Op(_slice.split, _FIRST),
    "Sqrt": Op(_arithmetic.unary(np.sqrt, FLOATS)),
    "Squeeze": Op(_shapes.squeeze, _FIRST),
    "Sub": Op(lambda node: _max_pool.plane_indices(node) or _arithmetic.binary(np.subtract)(node)),
    "Transpose": Op(_shapes.transpose, _FIRST),
    "Unsqueeze": Op(_shapes.unsqueeze, _FIRST),
    "Where": Op(_arithmetic.where),
}
