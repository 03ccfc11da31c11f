"""Constants and casts."""

import numpy as np

import poolkit

from .. import Value
from .._base.errors import InvalidArgumentError, UnsupportedError
from ._node import Node
from ._tensor import Array, Tensor
from ._types import dtype_of

SPARSE = "graphs hold only dense tensors, and no sparse tensor"


def constant(node: Node) -> Array:
    if len(node.attributes) != 1:
        raise InvalidArgumentError(f"it must have one attribute but has {len(node.attributes)}")
    ((name, content),) = node.attributes.items()
    if name == "sparse_value":
        raise UnsupportedError(SPARSE)
    if name == "value":
        return np.asarray(content)
    element = {"int": "INT64", "float": "FLOAT", "string": "STRING"}
    return np.array(content, dtype_of(element[name.removeprefix("value_").removesuffix("s")]))


def identity(node: Node) -> Tensor:
    return node.required(0)


def _cast(x: Value, dtype: str) -> Value:
    """`saturate` and `round_mode` bear only on 8-bit floats, which graphs do not have."""
    return x if x.dtype == dtype else poolkit.cast(x, dtype)


def cast(node: Node) -> Value:
    dtype = dtype_of(node.attributes["to"])
    return _cast(node.value(0), dtype)


def cast_like(node: Node) -> Value:
    return _cast(node.value(0), node.value(1).dtype)
