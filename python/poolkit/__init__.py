"""Pooling, space/depth rearrangement, box pooling and selection, forward and backward.

Every function takes NumPy arrays, or anything else with DLPack or the buffer protocol, and gives a
result of the same kind and memory order. An op on CUDA tensors is queued on their library's current
stream. An empty array is an ordinary array, and a wrong argument is an `InvalidArgumentError` that
names it. The GIL is released while an op works.
"""

from . import _core
from ._adaptive import (
    adaptive_avg_pool,
    adaptive_avg_pool_grad,
    adaptive_max_pool,
    adaptive_max_pool_grad,
)
from ._boxes import (
    crop_and_resize,
    crop_and_resize_grad_boxes,
    crop_and_resize_grad_image,
    roi_align,
    roi_align_grad,
)
from ._cuda_holds import release_inputs
from ._cuda_tensor import CudaTensor
from ._devices import devices
from ._errors import DeviceError, InvalidArgumentError, PoolkitError, UnsupportedError
from ._global import global_avg_pool, global_avg_pool_grad, global_max_pool, global_max_pool_grad
from ._plan import Plan, plan, plan_from_string
from ._pool import avg_pool, lp_pool, max_pool, min_pool
from ._pool_grad import (
    avg_pool_grad,
    lp_pool_grad,
    max_pool_grad,
    max_pool_grad_grad,
    min_pool_grad,
)
from ._rearrange import depth_to_space, space_to_depth
from ._reduce_window import reduce_window, select_and_scatter
from ._select import equal, gather, greater, logical_and, where
from ._threads import get_num_threads, set_num_threads
from ._unpool import max_unpool, max_unpool_grad

__version__ = _core.version()

__all__ = [
    "CudaTensor",
    "DeviceError",
    "InvalidArgumentError",
    "Plan",
    "PoolkitError",
    "UnsupportedError",
    "adaptive_avg_pool",
    "adaptive_avg_pool_grad",
    "adaptive_max_pool",
    "adaptive_max_pool_grad",
    "avg_pool",
    "avg_pool_grad",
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
    "roi_align",
    "roi_align_grad",
    "select_and_scatter",
    "set_num_threads",
    "space_to_depth",
    "where",
]

# Tracebacks and pickles show the public name.
for _class in (CudaTensor, DeviceError, InvalidArgumentError, Plan, PoolkitError, UnsupportedError):
    _class.__module__ = __name__
