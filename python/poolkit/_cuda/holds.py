"""Keeping tensors alive for queued ops, where their library would free them on another stream.

A thread releases them as the ops finish, so that the last call's are not kept for good. It runs
only while there is something to release, and shortly after.
"""

import collections
import contextlib
import os
import threading
import time

from .. import _core
from .._base.errors import DeviceError

_POLL_SECONDS = 0.001
# Enough that a loop of calls does not start a thread for each.
_IDLE_POLLS = 100

# Reentrant, since freeing a tensor runs its library's code.
_lock = threading.RLock()
_held: collections.deque[tuple[_core.Event, object]] = collections.deque()
_watching = threading.Event()
_inherited: list[object] = []


def _abandon() -> None:
    """A forked child lacks the thread that may hold the lock, and cannot use its parent's CUDA.

    So it neither asks about the events nor frees the tensors.
    """
    global _lock, _watching
    _lock, _watching = threading.RLock(), threading.Event()
    _inherited.extend(_held)
    _held.clear()


os.register_at_fork(after_in_child=_abandon)


def hold(event: _core.Event, owners: object) -> None:
    """Keeps `owners` until the event has passed."""
    with _lock:
        _release_finished()
        _held.append((event, owners))
        if not _watching.is_set():
            # Not a daemon, which Python might stop in the middle of another library's code. If
            # none can start, as at exit, the next call releases them instead.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=_watch, name="poolkit-cuda-holds", daemon=False).start()
                _watching.set()


def _has_ended(event: _core.Event) -> bool:
    try:
        return event.has_passed()
    except DeviceError:  # Nothing runs in a broken context, and the next op reports it.
        return True


def _release_finished() -> None:
    while _held and _has_ended(_held[0][0]):
        _held.popleft()


def _watch() -> None:
    idle_polls = 0
    while True:
        time.sleep(_POLL_SECONDS)
        with _lock:
            idle_polls = 0 if _held else idle_polls + 1
            _release_finished()
            if idle_polls > _IDLE_POLLS or not threading.main_thread().is_alive():
                _watching.clear()
                return


def release_inputs() -> None:
    """Waits for the CUDA ops that still read tensors of JAX or of an unknown library.

    poolkit holds those tensors until their ops finish, and frees them a millisecond later. JAX
    refuses to donate a buffer that is held, so call this before donating a recent input.

    Example:
        >>> import poolkit
        >>> poolkit.release_inputs()
    """
    with _lock:
        events = [event for event, _ in _held]
    for event in events:
        event.wait()
    with _lock:
        _release_finished()
