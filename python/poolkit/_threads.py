"""The threads that ops run on."""

import contextlib
from typing import SupportsIndex

from . import _core

# It is optional, and has no way to discover a library that does not register itself.
with contextlib.suppress(ImportError):
    from . import _threadpoolctl  # noqa: F401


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
