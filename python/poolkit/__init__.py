"""Pooling, space/depth rearrangement, box pooling and selection, forward and backward.

Every function takes NumPy arrays, or anything else with DLPack, and gives a result of the same kind
and memory order. Anything with the buffer protocol or `__array__` gives a NumPy array. An op on
CUDA tensors is queued on their library's current stream. An empty array is an ordinary array, and a
wrong argument is an `InvalidArgumentError` that names it. The GIL is released while an op works.

Given a `Value` of a `Graph`, the same functions add a node to it, for a `Session` to run.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as _np

from . import _core
from ._base import errors as _errors
from ._base.dtypes import NAMES as _DTYPE_NAMES
from ._base.errors import (
    DeviceError,
    InvalidArgumentError,
    NodeError,
    PoolkitError,
    UnsupportedError,
)
from ._base.operand import Operand as _Operand
from ._base.runtime import devices, get_num_threads, set_num_threads, stats
from ._cuda.holds import release_inputs
from ._cuda.tensor import CudaTensor
from ._graph.explanation import ExplainedNode, Explanation
from ._graph.graph import Graph, Value
from ._graph.ops import cast, concat, gradients, reshape, shape_of, stop_gradient, transpose
from ._graph.ops import slice as slice  # Not in __all__, where it would hide the built-in.
from ._graph.session import Session, SessionStatistics
from ._ops.adaptive import (
    adaptive_avg_pool,
    adaptive_avg_pool_grad,
    adaptive_max_pool,
    adaptive_max_pool_grad,
    global_avg_pool,
    global_avg_pool_grad,
    global_max_pool,
    global_max_pool_grad,
)
from ._ops.boxes import (
    crop_and_resize,
    crop_and_resize_grad_boxes,
    crop_and_resize_grad_image,
    roi_align,
    roi_align_grad,
)
from ._ops.filters import block_reduce, rolling, window_filter
from ._ops.pool import avg_pool, lp_pool, max_pool, min_pool
from ._ops.pool_grad import (
    avg_pool_grad,
    lp_pool_grad,
    max_pool_grad,
    max_pool_grad_grad,
    min_pool_grad,
)
from ._ops.rearrange import depth_to_space, space_to_depth
from ._ops.reduce_window import reduce_window, select_and_scatter
from ._ops.select import equal, gather, greater, logical_and, where
from ._ops.unpool import max_unpool, max_unpool_grad
from ._plan import Plan, plan, plan_from_string

if TYPE_CHECKING:
    from . import jax as jax
    from . import onnx as onnx
    from . import scipy as scipy
    from . import tensorflow as tensorflow
    from . import torch as torch
    from . import xarray as xarray

_core.initialize(_errors, _np, _Operand, Value, _DTYPE_NAMES)

__version__ = _core.version()

__all__ = [
    "CudaTensor",
    "DeviceError",
    "ExplainedNode",
    "Explanation",
    "Graph",
    "InvalidArgumentError",
    "NodeError",
    "Plan",
    "PoolkitError",
    "Session",
    "SessionStatistics",
    "UnsupportedError",
    "Value",
    "adaptive_avg_pool",
    "adaptive_avg_pool_grad",
    "adaptive_max_pool",
    "adaptive_max_pool_grad",
    "avg_pool",
    "avg_pool_grad",
    "block_reduce",
    "cast",
    "concat",
    "crop_and_resize",
    "crop_and_resize_grad_boxes",
    "crop_and_resize_grad_image",
    "depth_to_space",
    "devices",
    "equal",
    "gather",
    "get_num_threads",
    "global_avg_pool",
    "global_avg_pool_grad",
    "global_max_pool",
    "global_max_pool_grad",
    "gradients",
    "greater",
    "logical_and",
    "lp_pool",
    "lp_pool_grad",
    "max_pool",
    "max_pool_grad",
    "max_pool_grad_grad",
    "max_unpool",
    "max_unpool_grad",
    "min_pool",
    "min_pool_grad",
    "plan",
    "plan_from_string",
    "reduce_window",
    "release_inputs",
    "reshape",
    "roi_align",
    "roi_align_grad",
    "rolling",
    "select_and_scatter",
    "set_num_threads",
    "shape_of",
    "space_to_depth",
    "stats",
    "stop_gradient",
    "transpose",
    "where",
    "window_filter",
]

# Tracebacks and pickles show the public name.
for _name in (*__all__, "slice"):
    globals()[_name].__module__ = __name__

if not TYPE_CHECKING:  # A type checker would then take any misspelled name for a module.

    def __getattr__(name: str) -> ModuleType:
        if name in ("jax", "onnx", "scipy", "tensorflow", "torch", "xarray"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
