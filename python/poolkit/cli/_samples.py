"""Seeded random inputs that are valid for a plan."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core
from ._arrays import numpy_dtype

_Shape = tuple[int, ...]


def _data(random: np.random.Generator, shape: _Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    array = np.empty(shape, dtype)
    if dtype.kind in "fc" or dtype.name == "bfloat16":
        array[...] = random.random(shape, np.float32)
    else:
        raw = array.reshape(-1).view(np.uint8)
        raw[...] = random.integers(2 if dtype.kind == "b" else 256, size=raw.size, dtype=np.uint8)
    return array


def _argmax(random: np.random.Generator, small: _Shape, large: _Shape, layout: str) -> NDArray[Any]:
    """Indices such as a pool gives: each lies in its own part of the plane."""
    indices = np.zeros(small, np.int64)
    if indices.size == 0:
        return indices
    for letter, position, bins, extent in zip(
        layout, np.indices(small, sparse=True), small, large, strict=True
    ):
        if letter in "NC":
            continue
        if extent == 0:
            return np.full(small, -1, np.int64)
        within = random.integers(max(extent // bins, 1), size=small)
        indices = indices * extent + position * extent // bins + within
    return indices


def _boxes(random: np.random.Generator, count: int, scale: tuple[float, float]) -> NDArray[Any]:
    """Upright boxes inside the image, whose far corner is at `scale`."""
    corners = np.sort(random.random((count, 2, 2)), axis=1) * scale
    with np.errstate(over="ignore"):
        boxes: NDArray[Any] = np.nan_to_num(corners.reshape(count, 4).astype(np.float32))
    return boxes


def inputs_for(plan: poolkit.Plan) -> list[NDArray[Any]]:
    """One array for each of `plan.inputs`."""
    random = np.random.default_rng(0)
    options = _core.parse(str(plan))[-1]
    layout = options.get("layout", "").upper().replace("L", "W")
    extents = dict(zip(layout, plan.input_shape, strict=False))
    row = _core.ops[plan.op]

    def sample(role: str, dtype: str, shape: _Shape) -> NDArray[Any]:
        if role == "boxes" and "crop_size" in options:
            return _boxes(random, shape[0], (1, 1))
        if role == "boxes":
            scale = options.get("spatial_scale", 1) or 1
            return _boxes(random, shape[0], (extents["W"] / scale, extents["H"] / scale))
        if role == "indices" and row.family == "unpool":
            return _argmax(random, shape, plan.forward_shape, layout)
        if role == "indices":
            # An empty axis has no valid index, which the run reports.
            end = extents["N"] if layout else plan.input_shape[options.get("axis", 0)]
            return np.asarray(random.integers(max(end, 1), size=shape, dtype=np.int64))
        return _data(random, shape, numpy_dtype(dtype))

    # The row may end with an optional input, which the plan does not list.
    pairs = zip(row.inputs, plan.inputs, strict=False)
    return [sample(tensor.role, dtype, shape) for tensor, (_, dtype, shape) in pairs]
