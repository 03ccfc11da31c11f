"""Pooling and space/depth rearrangement, forward and backward.

Every function takes NumPy arrays, or anything else with DLPack or the buffer protocol, and gives a
result of the same kind, dtype and memory order. An empty array is an ordinary array, and a wrong
argument is an `InvalidArgumentError` that names it. The GIL is released while an op works.
"""

from . import _core
from ._errors import DeviceError, InvalidArgumentError, PoolkitError, UnsupportedError
from ._plan import Plan, plan, plan_from_string
from ._pool import avg_pool, avg_pool_grad, max_pool, max_pool_grad, max_pool_grad_grad
from ._rearrange import depth_to_space, space_to_depth
from ._threads import get_num_threads, set_num_threads

__version__ = _core.version()

__all__ = [
    "DeviceError",
    "InvalidArgumentError",
    "Plan",
    "PoolkitError",
    "UnsupportedError",
    "avg_pool",
    "avg_pool_grad",
    "depth_to_space",
    "get_num_threads",
    "max_pool",
    "max_pool_grad",
    "max_pool_grad_grad",
    "plan",
    "plan_from_string",
    "set_num_threads",
    "space_to_depth",
]

# Tracebacks and pickles show the public name.
for _class in (DeviceError, InvalidArgumentError, Plan, PoolkitError, UnsupportedError):
    _class.__module__ = __name__
