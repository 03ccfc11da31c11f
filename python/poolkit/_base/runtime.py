"""The threads and devices that ops run on, and how often each op has run."""

import contextlib
from collections import Counter
from typing import SupportsIndex

from .. import _core

# threadpoolctl is optional, and has no way to discover a library that does not register itself.
with contextlib.suppress(ImportError):
    from . import threadpool_controller  # noqa: F401


def set_num_threads(n: SupportsIndex) -> None:
    """Sets how many threads an op may use, the caller's included. Results do not depend on it."""
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """How many threads an op may use.

    At first this is POOLKIT_NUM_THREADS, or else the first number of OMP_NUM_THREADS, or else the
    processors that the process may run on, capped by its cgroup's CPU quota rounded up.
    `threadpoolctl.threadpool_limits` changes it as `set_num_threads` does.
    """
    return _core.get_num_threads()


def devices() -> list[str]:
    """The name "cpu", and one such as "cuda:0" for each CUDA device that poolkit has code for.

    Asking starts CUDA's driver, after which a forked process cannot use CUDA. It creates no CUDA
    context, and so takes no memory on any device.

    Example:
        >>> import poolkit
        >>> poolkit.devices()[0]
        'cpu'
    """
    return ["cpu", *(f"cuda:{index}" for index in _core.cuda_devices())]


def why_no_cuda(*, load_kernels: bool = False) -> list[str]:
    """Why there is no CUDA device, or why some cannot be used.

    Trying to load a kernel on each device finds more reasons, but creates a context on each.
    """
    trusted = [] if load_kernels else _core.cuda_devices()
    indices = (index for index in range(max(_core.cuda_device_count(), 1)) if index not in trusted)
    return [reason for reason in map(_core.why_unavailable, indices) if reason]


def stats() -> Counter[str]:
    """The runs of each op in this process so far, by the op's name.

    It counts poolkit's own functions, plans and sessions, and the calls that an adapter takes from
    its framework. Subtract an earlier result to get the runs since then.

    >>> import numpy as np, poolkit
    >>> before = poolkit.stats()
    >>> y = poolkit.max_pool(np.zeros((4, 4)), 2, layout="HW")
    >>> poolkit.stats() - before
    Counter({'max_pool': 1})
    """
    return +Counter({op: _core.run_count(op) for op in _core.ops})
