"""Work that would take hours, and a signal that arrives in the middle of it."""

import faulthandler
import signal
import sys
from contextlib import contextmanager

import numpy as np
import pytest


def repeated(shape, value=1, dtype=np.float32):
    return np.broadcast_to(np.array(value, dtype), shape)


@contextmanager
def signals(handler, interval=0.0):
    """The timer counts processor time, so on a busy machine too the call has begun by then."""
    before = signal.signal(signal.SIGPROF, handler)
    # A call that nothing can end would hold up the tests for hours.
    faulthandler.dump_traceback_later(300, exit=True, file=sys.__stderr__)
    signal.setitimer(signal.ITIMER_PROF, 0.04, interval)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGPROF, before)


def assert_ctrl_c_ends(call):
    with pytest.raises(KeyboardInterrupt), signals(signal.default_int_handler):
        call()
