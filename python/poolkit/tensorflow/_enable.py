"""Registers the adapter's kernels with the TensorFlow of this process."""

import ctypes
import importlib
import os
import sys
import threading
import warnings
from types import ModuleType
from typing import Any

from .._adapters import import_framework, load_adapter, release_of
from .._errors import UnsupportedError
from ._guards import guard_max_pools

_OLDEST, _TOO_NEW = (2, 16), (3,)
_LIBRARY = (
    "libtensorflow_framework.2.dylib"
    if sys.platform == "darwin"
    else "libtensorflow_framework.so.2"
)

_lock = threading.Lock()
_adapter: ctypes.CDLL | None = None


def enable() -> None:
    """Replaces TensorFlow's CPU kernels with poolkit's for the rest of the process.

    Call it after any `tf.config.threading` setting, and before drawing seeded random numbers or
    making a `tf.compat.v1.Session`. A later call only reads the thread setting again.

    Raises:
        ImportError: TensorFlow is not installed.
        UnsupportedError: The adapter cannot serve this TensorFlow. Nothing has changed.
    """
    global _adapter  # noqa: PLW0603
    tf = import_framework("tensorflow")
    with _lock:
        if _adapter is None:
            _adapter = _register(tf)
        _adapter.poolkit_tensorflow_limit_threads(_intra_op_threads(tf))


def _unsupported(tf: ModuleType, reason: str) -> UnsupportedError:
    return UnsupportedError(f"poolkit cannot serve TensorFlow {tf.__version__}: {reason}")


def _internal(tf: ModuleType, module: str, name: str) -> Any:
    """Something that TensorFlow does not export, and so may have moved."""
    try:
        return getattr(importlib.import_module(f"tensorflow.python.{module}"), name)
    except (ImportError, AttributeError) as error:
        raise _unsupported(tf, f"it has no tensorflow.python.{module}.{name}") from error


def _register(tf: ModuleType) -> ctypes.CDLL:
    if not _OLDEST <= release_of(tf.__version__) < _TOO_NEW:
        raise _unsupported(tf, f"it needs {_OLDEST[0]}.{_OLDEST[1]} or a later {_OLDEST[0]}.x")
    eager_context = _internal(tf, "eager.context", "context")
    clear_kernel_cache = _internal(tf, "eager.context", "Context").clear_kernel_cache
    has_onednn = _internal(tf, "framework.op_def_registry", "get")("_MklNativeMaxPool") is not None
    onednn_is_on = _internal(tf, "util._pywrap_util_port", "IsMklEnabled")()
    generated_ops = _internal(tf, "ops.nn_ops", "gen_nn_ops")
    try:
        # Only the copy that is loaded, and without making its symbols global.
        framework = ctypes.CDLL(_LIBRARY, os.RTLD_NOLOAD)
    except OSError as error:
        raise _unsupported(tf, f"it has not loaded {_LIBRARY}") from error
    adapter = load_adapter("tensorflow")
    _warn_of_accelerators(tf)

    register = adapter.poolkit_tensorflow_register
    register.argtypes, register.restype = [ctypes.c_void_p, ctypes.c_bool], ctypes.c_char_p
    if reason := register(framework._handle, has_onednn):
        raise _unsupported(tf, reason.decode())
    if onednn_is_on:
        guard_max_pools(tf, generated_ops)
    # Or ops and functions that have already run would keep their kernels.
    clear_kernel_cache(eager_context())
    return adapter


def _warn_of_accelerators(tf: ModuleType) -> None:
    """A kernel replaces stock by its priority, which also ranks devices when ops are placed."""
    if tf.config.get_visible_devices("GPU"):
        warnings.warn(
            "poolkit.tensorflow has only CPU kernels, and TensorFlow now prefers them to its GPU "
            "kernels for pools, rearrangements and crops that are not under tf.device",
            RuntimeWarning,
            stacklevel=4,
        )


def _intra_op_threads(tf: ModuleType) -> int:
    """The threads that TensorFlow was told to give one op, or 0."""
    variable = os.environ.get("TF_NUM_INTRAOP_THREADS", "")
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    return min(threads or (int(variable) if variable.isdecimal() else 0), 2**31 - 1)
