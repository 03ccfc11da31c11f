"""One small call of every op, with a result that was worked out without the library."""

from typing import Any, NamedTuple

import numpy as np

import poolkit
from poolkit import _core
from poolkit._base.operand import POSITIONS


def nchw(rows, dtype=np.float32):
    return np.array(rows, dtype)[None, None]


X = nchw([[1, 5, 2, 2], [3, 0, -1, -2]])
DY = nchw([[4, 8]])
ONE = nchw([[8]])
AT_MAXIMA = nchw([[0, 4, 8, 0], [0, 0, 0, 0]])
AT_MINIMA = nchw([[0, 0, 0, 0], [0, 4, 0, 8]])
MEANS = nchw([[2.25, 0.25]])
AVG_GRAD = nchw([[1, 1, 2, 2], [1, 1, 2, 2]])
ARGMAX = nchw([[1, 2]], np.int64)
DEEP = np.array([[1, 2], [5, 2], [3, -1], [0, -2]], np.float32).reshape(1, 4, 1, 2)
WHOLE = {"boxes": np.array([[0, 0, 1, 1]], np.float32), "box_indices": np.array([0], np.int32)}
PIXELS = {**WHOLE, "boxes": np.array([[0, 0, 4, 2]], np.float32)}

LAYOUT = {"layout": "NCHW"}
POOL = {**LAYOUT, "window": 2}
BLOCK = {**LAYOUT, "block": 2}
BINS = {**LAYOUT, "output_size": (1, 2)}
UNPOOL = {**LAYOUT, "output_size": (2, 4)}
XLA = {"window": (1, 1, 2, 2), "strides": (1, 1, 2, 2)}
CROP = {**LAYOUT, "crop_size": 2}
ROI = {**BINS, "aligned": True}


class Sample(NamedTuple):
    arrays: dict[str, Any]
    options: dict[str, Any]
    expected: Any
    input_shape: tuple[int, ...] | None = None
    """Only for the ops that take it."""


SAMPLES = {
    "max_pool": Sample({"x": X}, POOL, nchw([[5, 2]])),
    "avg_pool": Sample({"x": X}, POOL, MEANS),
    "max_pool_grad": Sample({"x": X, "dy": DY}, POOL, AT_MAXIMA),
    "max_pool_grad_grad": Sample({"x": X, "ddx": -X}, POOL, nchw([[-5, -2]])),
    "avg_pool_grad": Sample({"dy": DY}, POOL, AVG_GRAD, X.shape),
    "depth_to_space": Sample({"x": DEEP}, BLOCK, X),
    "space_to_depth": Sample({"x": X}, BLOCK, DEEP),
    "min_pool": Sample({"x": X}, POOL, nchw([[0, -2]])),
    "min_pool_grad": Sample({"x": X, "dy": DY}, POOL, AT_MINIMA),
    "lp_pool": Sample({"x": X}, {**POOL, "p": 1}, nchw([[9, 7]])),
    "lp_pool_grad": Sample(
        {"x": X, "dy": DY}, {**POOL, "p": 1}, nchw([[4, 4, 8, 8], [4, 0, -8, -8]])
    ),
    "adaptive_max_pool": Sample({"x": X}, BINS, nchw([[5, 2]])),
    "adaptive_max_pool_grad": Sample({"x": X, "dy": DY}, BINS, AT_MAXIMA),
    "adaptive_avg_pool": Sample({"x": X}, BINS, MEANS),
    "adaptive_avg_pool_grad": Sample({"dy": DY}, BINS, AVG_GRAD, X.shape),
    "global_max_pool": Sample({"x": X}, LAYOUT, nchw([[5]])),
    "global_max_pool_grad": Sample({"x": X, "dy": ONE}, LAYOUT, nchw([[0, 8, 0, 0], [0] * 4])),
    "global_avg_pool": Sample({"x": X}, LAYOUT, nchw([[1.25]])),
    "global_avg_pool_grad": Sample({"dy": ONE}, LAYOUT, np.ones_like(X), X.shape),
    "max_unpool": Sample({"y": DY, "indices": ARGMAX}, UNPOOL, AT_MAXIMA),
    "max_unpool_grad": Sample({"dy": X, "indices": ARGMAX}, UNPOOL, nchw([[5, 2]]), DY.shape),
    "reduce_window": Sample({"x": X}, {**XLA, "reducer": "sum"}, nchw([[9, 1]])),
    "select_and_scatter": Sample({"x": X, "source": DY}, {**XLA, "select": "min"}, AT_MINIMA),
    "crop_and_resize": Sample({"x": X, **WHOLE}, CROP, nchw([[1, 2], [3, -2]])),
    "crop_and_resize_grad_image": Sample(
        {"dy": nchw([[1, 2], [3, 4]]), **WHOLE}, CROP, nchw([[1, 0, 0, 2], [3, 0, 0, 4]]), X.shape
    ),
    "crop_and_resize_grad_boxes": Sample(
        {"x": X, "dy": ONE, **WHOLE},
        {**CROP, "crop_size": 1},
        np.array([[-16, -24, -16, -24]], np.float32),
    ),
    "roi_align": Sample({"x": X, **PIXELS}, ROI, MEANS),
    "roi_align_grad": Sample({"x": X, "dy": DY, **PIXELS}, ROI, AVG_GRAD),
    "equal": Sample(
        {"a": X, "b": np.array([1, 0, 2, 7], np.float32)},
        {},
        nchw([[1, 0, 1, 0], [0, 1, 0, 0]], bool),
    ),
    "greater": Sample(
        {"a": X, "b": np.array(2, np.float32)}, {}, nchw([[0, 1, 0, 0], [1, 0, 0, 0]], bool)
    ),
    "logical_and": Sample({"a": X > 0, "b": X < 3}, {}, nchw([[1, 0, 1, 1], [0] * 4], bool)),
    "where": Sample({"condition": X > 2}, {}, np.array([[0, 0, 0, 1], [0, 0, 1, 0]])),
    "gather": Sample({"x": X, "indices": np.array([3, 0])}, {"axis": -1}, nchw([[2, 1], [-2, 3]])),
    "window_filter": Sample(
        {"x": X},
        {"reducer": "median", "window": (1, 1, 1, 3)},
        nchw([[1, 2, 2, 2], [3, 0, -1, -2]]),
    ),
    "rolling": Sample(
        {"x": X},
        {"reducer": "sum", "window": 2, "min_count": 1},
        nchw([[1, 6, 7, 4], [3, 3, -1, -3]]),
    ),
    "block_reduce": Sample({"x": X}, {"reducer": "mean", "block": (1, 1, 2, 2)}, MEANS),
}

FILTERS = [op for op in SAMPLES if _core.ops[op].family == "filter"]
CUDA_OPS = [op for op in SAMPLES if not _core.ops[op].cpu_only]

LISTS = ("window", "strides", "output_size", "crop_size")
"""The samples' options that a value of a graph may give, unless the op is a filter."""


def arguments_of(op):
    sample = SAMPLES[op]
    shape = {"input_shape": sample.input_shape} if sample.input_shape else {}
    return {**shape, **sample.arrays, **sample.options}


def call(op, **changes):
    return getattr(poolkit, op)(**{**arguments_of(op), **changes})


def other_shape_of(op, arrays):
    other = arrays["indices"] if op == "gather" else arrays.get("boxes", arrays.get("b"))
    return None if other is None else other.shape


def plan_of(op):
    arrays, options, _, input_shape = SAMPLES[op]
    first = next(iter(arrays.values()))
    shape = input_shape or first.shape
    return poolkit.plan(op, shape, first.dtype, other_shape=other_shape_of(op, arrays), **options)


def ops_with(*names):
    """The ops whose sample has any of these arguments, but for the filters, where they differ."""
    return [op for op in SAMPLES if op not in FILTERS and set(names) & set(arguments_of(op))]


def data_of(op):
    """The sample's arrays but for boxes and indices."""
    return {name: array for name, array in SAMPLES[op].arrays.items() if name not in POSITIONS}
