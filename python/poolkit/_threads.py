"""The threads that ops run on."""

from typing import SupportsIndex

from . import _core


def set_num_threads(n: SupportsIndex) -> None:
    """Sets how many threads an op may use, the caller's included. Results do not depend on it."""
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """How many threads an op may use.

    At first this is POOLKIT_NUM_THREADS, or else the processors that the process may run on.
    """
    return _core.get_num_threads()
