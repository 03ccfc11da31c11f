"""The emulated CUDA runtime, which the preloaded library exports.

Work stays queued until its stream is waited for, and no stream waits for another unasked.
"""

import contextlib
import ctypes
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np

DEFAULT = 1
_NOT_READY = 600
_library = ctypes.CDLL("libpoolkit.so.0")


def _call(name, *arguments):
    status = getattr(_library, name)(*arguments)
    assert status == 0, f"{name} gave error {status}"


def _created(name, *arguments):
    handle = c_void_p()
    _call(name, byref(handle), *arguments)
    return handle.value


def current_device():
    index = c_int()
    _call("cudaGetDevice", byref(index))
    return index.value


@contextlib.contextmanager
def on_device(index):
    previous = current_device()
    _call("cudaSetDevice", index)
    try:
        yield
    finally:
        _call("cudaSetDevice", previous)


def allocate(size):
    """As a caching allocator does, so that a capture can bear it."""
    mode = c_int(2)
    _call("cudaThreadExchangeStreamCaptureMode", byref(mode))
    address = _created("cudaMalloc", c_size_t(size))
    _call("cudaThreadExchangeStreamCaptureMode", byref(mode))
    return address


def new_stream():
    return _created("cudaStreamCreateWithFlags", 1)


def is_busy(stream):
    status = _library.cudaStreamQuery(c_void_p(stream))
    assert status in (0, _NOT_READY)
    return status == _NOT_READY


def finish(stream):
    _call("cudaStreamSynchronize", c_void_p(stream))


def finish_all():
    _call("cudaDeviceSynchronize")


def order(leader, follower):
    event = c_void_p(_created("cudaEventCreateWithFlags", 2))
    _call("cudaEventRecord", event, c_void_p(leader))
    _call("cudaStreamWaitEvent", c_void_p(follower), event, 0)
    _call("cudaEventDestroy", event)


# A queued copy reads its source only when it runs.
_sources = []


def queue_copy(address, values, stream):
    _sources.append(np.frombuffer(values, np.uint8))
    source = c_void_p(_sources[-1].ctypes.data)
    _call("cudaMemcpyAsync", c_void_p(address), source, c_size_t(len(values)), 4, c_void_p(stream))


@contextlib.contextmanager
def capture(stream):
    """Gives a function that, afterwards, queues the captured work. A ruined capture fails."""
    graph = c_void_p()

    def replay():
        program = _created("cudaGraphInstantiate", graph, ctypes.c_ulonglong(0))
        _call("cudaGraphLaunch", c_void_p(program), c_void_p(stream))

    _call("cudaStreamBeginCapture", c_void_p(stream), 0)
    try:
        yield replay
    finally:
        _call("cudaStreamEndCapture", c_void_p(stream), byref(graph))
