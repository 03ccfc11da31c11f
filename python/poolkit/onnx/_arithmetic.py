"""The element-wise ops that NumPy computes."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError
from ._node import Node
from ._numpy_node import broadcast_shape, check_scalar, numpy_node
from ._select import operands
from ._tensor import Array, Tensor
from ._types import FLOATS, NUMBERS, common_dtype

Function = Callable[..., Any]


def _elementwise(
    node: Node, function: Function, inputs: Sequence[Tensor], allowed: Collection[str] = NUMBERS
) -> Tensor:
    dtype = common_dtype([tensor.value() for tensor in inputs], allowed)
    return numpy_node(node, function, inputs, broadcast_shape, dtype)


def _pair(node: Node) -> list[Tensor]:
    a, b = node.required(0), node.required(1)
    _, aligned = operands(node)
    return [a, b if aligned == b.value() else Tensor(node.graph, aligned, fixed=b.fixed)]


def unary(function: Function, allowed: Collection[str]) -> Callable[[Node], Tensor]:
    return lambda node: _elementwise(node, function, [node.required(0)], allowed)


def binary(function: Function) -> Callable[[Node], Tensor]:
    return lambda node: _elementwise(node, function, _pair(node))


def variadic(function: Function) -> Callable[[Node], Tensor]:
    def reduced(*arrays: Array) -> Array:
        return functools.reduce(function, arrays)

    return lambda node: _elementwise(node, reduced, node.all_inputs())


def divide(a: Array, b: Array) -> Any:
    """A quotient of integers is rounded towards zero."""
    if a.dtype.kind not in "iu":
        return a / b
    if a.size and not b.all():
        raise InvalidArgumentError("an integer is divided by 0", argument="B")
    return (a - np.fmod(a, b)) // b


def _quiet(function: Function) -> Function:
    """Keeps NaNs from `function`, since comparing one raises the invalid flag, which may trap."""

    def run(*arrays: Array) -> Any:
        nans = [np.isnan(array) for array in arrays]
        if not any(mask.any() for mask in nans):
            return function(*arrays)
        pairs = list(zip(nans, arrays, strict=True))
        result = function(*(np.where(mask, array.dtype.type(0), array) for mask, array in pairs))
        for mask, array in pairs:
            result = np.where(mask, array, result)
        return result

    return run


maximum, minimum, sign = _quiet(np.maximum), _quiet(np.minimum), _quiet(np.sign)


def relu(x: Array) -> Any:
    return maximum(x, np.zeros((), x.dtype))


def _integer_power(base: Array, exponent: Array) -> Any:
    """The power wraps on overflow, and a negative exponent divides as `divide` does."""
    inverts = exponent < 0
    if (inverts & (base == 0)).any():
        raise InvalidArgumentError("the integer 0 is raised to a negative power", argument="Y")
    # As uint64 a negative exponent keeps its parity, which is all that matters for 1 and -1.
    wrapped = np.power(base.astype(np.uint64), exponent.astype(np.uint64)).astype(base.dtype)
    return np.where(inverts & (base != 1) & (base != -1), base.dtype.type(0), wrapped)


def power(node: Node) -> Tensor | Value:
    """The result has the type of the base, whatever that of the exponent."""
    inputs = _pair(node)
    base, exponent = (common_dtype([tensor.value()], NUMBERS) for tensor in inputs)
    if base not in FLOATS and exponent not in FLOATS:
        return numpy_node(node, _integer_power, inputs, broadcast_shape, base)
    if base == exponent:
        return _elementwise(node, np.power, inputs)

    def widened(x: Array, y: Array) -> Any:
        return np.power(x.astype(np.float64), y.astype(np.float64))

    return poolkit.cast(numpy_node(node, widened, inputs, broadcast_shape, "float64").value(), base)


def clip(node: Node) -> Tensor:
    """Before version 11 the bounds are attributes."""
    result = node.required(0)
    dtype = common_dtype([result.value()], NUMBERS)
    for position, name, function in ((1, "min", maximum), (2, "max", minimum)):
        bound = node.tensor(position)
        if name in node.attributes:
            stated = node.graph.constant(np.float32(node.attributes[name]))
            bound = Tensor(node.graph, poolkit.cast(stated, dtype), fixed=True)
        if bound is not None:
            check_scalar(name, bound)
            result = _elementwise(node, function, [result, bound])
    return result


def where(node: Node) -> Tensor:
    common_dtype([node.value(0)], ["bool"])
    dtype = common_dtype([node.value(1), node.value(2)])
    return numpy_node(node, np.where, node.all_inputs(), broadcast_shape, dtype)
