"""GatherND and the scatters, by NumPy's indexing."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.errors import InvalidArgumentError, UnsupportedError
from ._node import Node, axis_in
from ._numpy_node import check_shape, numpy_node
from ._tensor import Array, Tensor
from ._types import INDICES, NUMBERS, Extents, common_dtype

Coordinates = tuple[Array, ...]
Update = Callable[[Any, Any, Any], None]
"""Takes the data, which it changes, the coordinates and the updates."""


def _in_range(indices: Array, extent: int) -> Array:
    if indices.size and (indices.min() < -extent or indices.max() >= extent):
        out_of_range = indices[(indices < -extent) | (indices >= extent)][0]
        message = f"indices must be in [{-extent}, {extent}) but one is {out_of_range}"
        raise InvalidArgumentError(message, argument="indices")
    return indices


def _coordinates(indices: Array, extents: tuple[int, ...]) -> Coordinates:
    """One array for each component of the tuples along the last axis."""
    return tuple(_in_range(indices[..., i], extents[i]) for i in range(indices.shape[-1]))


def _tuple_length(indices: Extents, least: int, most: int) -> int | None:
    if not indices:
        raise InvalidArgumentError("indices must not be a scalar", argument="indices")
    if (length := indices[-1]) is not None and not least <= length <= most:
        message = f"the last extent of indices must be from {least} to {most} but is {length}"
        raise InvalidArgumentError(message, argument="indices")
    return length


def gather_nd(node: Node) -> Tensor:
    batch = node.attributes.get("batch_dims", 0)
    x, indices = node.value(0), node.value(1)
    common_dtype([indices], INDICES)
    if not 0 <= batch < min(x.ndim, indices.ndim):
        message = f"batch_dims must be in [0, {min(x.ndim, indices.ndim)}) but is {batch}"
        raise InvalidArgumentError(message, argument="batch_dims", value=batch)

    def shape(data: Extents, found: Extents) -> Extents:
        if (length := _tuple_length(found, 1, len(data) - batch)) is None:
            raise UnsupportedError("the result's rank is unknown, as the last extent of indices is")
        check_shape("indices", found, data[:batch] + found[batch:])
        return found[:-1] + data[batch + length :]

    def run(data: Array, found: Array) -> Any:
        samples = np.indices(found.shape[:-1], sparse=True)[:batch]
        return data[(*samples, *_coordinates(found, data.shape[batch:]))]

    return numpy_node(node, run, node.all_inputs(), shape, x.dtype)


def _average(data: Array, coordinates: Coordinates, updates: Array) -> None:
    """Python's integers and long doubles hold any sum. A mean of integers is rounded down."""
    is_integer = data.dtype.kind in "iu"
    sums, terms = (
        array.astype(object) if is_integer else array.astype(np.float64).astype(np.longdouble)
        for array in (data, updates)
    )
    counts = np.ones(data.shape, np.int64)
    np.add.at(sums, coordinates, terms)
    np.add.at(counts, coordinates, 1)
    data[...] = sums // counts.astype(object) if is_integer else (sums / counts).astype(np.float64)


def _quiet(min_or_max: np.ufunc) -> Update:
    """Keeps NaNs from `min_or_max`, since comparing one raises the invalid flag, which may trap."""

    def update(data: Array, coordinates: Coordinates, updates: Array) -> None:
        nans, new_nans = np.isnan(data), np.isnan(updates)
        data[nans] = 0
        np.logical_or.at(nans, coordinates, new_nans)
        min_or_max.at(data, coordinates, np.where(new_nans, data.dtype.type(0), updates))
        if nans.any():
            data[nans] = np.nan

    return update


_REDUCTIONS: dict[str, Update] = {
    "none": operator.setitem,
    "add": np.add.at,
    "mul": np.multiply.at,
    "max": _quiet(np.maximum),
    "min": _quiet(np.minimum),
    "mean": _average,
}


def _update_of(node: Node) -> Update:
    update = node.choice("reduction", _REDUCTIONS, "none")
    common_dtype([node.value(1)], INDICES)
    common_dtype([node.value(0), node.value(2)], NUMBERS if update is _average else None)
    return update


def scatter_nd(node: Node) -> Tensor:
    update = _update_of(node)

    def shape(data: Extents, indices: Extents, updates: Extents) -> Extents:
        if (length := _tuple_length(indices, 0, len(data))) is not None:
            check_shape("updates", updates, indices[:-1] + data[length:])
        return data

    def run(data: Array, indices: Array, updates: Array) -> Array:
        # The added axis gives tuples of no components something to index.
        first = np.zeros(indices.shape[:-1], np.intp)
        update(data[np.newaxis], (first, *_coordinates(indices, data.shape)), updates)
        return data

    return numpy_node(node, run, node.all_inputs(), shape, node.value(0).dtype)


def scatter_elements(node: Node) -> Tensor:
    update = _update_of(node)
    axis = axis_in("axis", node.attributes["axis"], node.value(0).ndim)

    def shape(data: Extents, indices: Extents, updates: Extents) -> Extents:
        check_shape("updates", updates, indices)
        pairs = enumerate(zip(indices, data, strict=False))
        exceeds = any(a and b is not None and a > b for i, (a, b) in pairs if i != axis)
        if exceeds or len(indices) != len(data):
            message = f"indices of the shape {indices} do not fit in data of {data}"
            raise InvalidArgumentError(message, argument="indices")
        return data

    def run(data: Array, indices: Array, updates: Array) -> Array:
        coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
        coordinates[axis] = _in_range(indices, data.shape[axis])
        update(data, tuple(coordinates), updates)
        return data

    return numpy_node(node, run, node.all_inputs(), shape, node.value(0).dtype)
