"""Registers the adapter's kernels with the TensorFlow of this process."""

import ctypes
import importlib
import os
import sys
import threading
import warnings
from types import ModuleType
from typing import Any

from .._base.adapters import import_framework, load_adapter, release_of
from .._base.errors import UnsupportedError
from ._guards import guard_max_pools

_OLDEST, _TOO_NEW = (2, 16), (3,)
_LIBRARY = (
    "libtensorflow_framework.2.dylib"
    if sys.platform == "darwin"
    else "libtensorflow_framework.so.2"
)

_lock = threading.Lock()
_adapter: "_Adapter | None" = None


def enable() -> None:
    """Replaces TensorFlow's CPU kernels with poolkit's for the rest of the process.

    Call it after setting `tf.config`'s threads and visible devices. A later call reads those
    settings again. Ops, functions and sessions that have already run keep stock's kernels.

    With a GPU or another accelerator visible, it warns and replaces only oneDNN's pools, since the
    other kernels would draw their ops away from that device.

    Raises:
        ImportError: TensorFlow is not installed.
        UnsupportedError: The adapter cannot serve this TensorFlow. Nothing has changed.
    """
    global _adapter  # noqa: PLW0603
    tf = import_framework("tensorflow")
    with _lock:
        if _adapter is None:
            _adapter = _Adapter(tf)
        _adapter.limit_threads(_intra_op_threads(tf))
        if _adapter.has_all_kernels:
            return
        # A kernel replaces stock by its priority, which also ranks devices when an op is placed.
        # The oneDNN rewrite comes after that, so its ops are safe to take over.
        devices = {device.device_type for device in tf.config.get_visible_devices()}
        if accelerators := sorted(devices - {"CPU"}):
            kind = accelerators[0]
            warnings.warn(
                f"poolkit replaces only oneDNN's pools, so that ops stay on the {kind}. For all "
                f"its CPU kernels, first call tf.config.set_visible_devices([], {kind!r})",
                RuntimeWarning,
                stacklevel=2,
            )
        else:
            _adapter.register_other_kernels()


def _unsupported(tf: ModuleType, reason: str) -> UnsupportedError:
    return UnsupportedError(f"poolkit cannot serve TensorFlow {tf.__version__}: {reason}")


def _internal(tf: ModuleType, module: str, name: str) -> Any:
    """Something that TensorFlow does not export, and so may have moved."""
    try:
        return getattr(importlib.import_module(f"tensorflow.python.{module}"), name)
    except (ImportError, AttributeError) as error:
        raise _unsupported(tf, f"it has no tensorflow.python.{module}.{name}") from error


class _Adapter:
    """Making one checks TensorFlow, and then replaces oneDNN's pools."""

    def __init__(self, tf: ModuleType) -> None:
        if not _OLDEST <= release_of(tf.__version__) < _TOO_NEW:
            raise _unsupported(tf, f"it needs {_OLDEST[0]}.{_OLDEST[1]} or a later {_OLDEST[0]}.x")
        self._tf = tf
        find_op = _internal(tf, "framework.op_def_registry", "get")
        onednn_is_on = _internal(tf, "util._pywrap_util_port", "IsMklEnabled")()
        generated_ops = _internal(tf, "ops.nn_ops", "gen_nn_ops")
        try:
            # Only the copy that is loaded, and without making its symbols global.
            self._framework = ctypes.CDLL(_LIBRARY, os.RTLD_NOLOAD)
        except OSError as error:
            raise _unsupported(tf, f"it has not loaded {_LIBRARY}") from error
        self._library = load_adapter("tensorflow")
        self.has_all_kernels = False
        if find_op("_MklNativeMaxPool") is not None:
            self._register(onednn=True)
        if onednn_is_on:
            guard_max_pools(tf, generated_ops)

    def register_other_kernels(self) -> None:
        self._register(onednn=False)
        self.has_all_kernels = True

    def limit_threads(self, threads: int) -> None:
        self._library.poolkit_tensorflow_limit_threads(threads)

    def _register(self, *, onednn: bool) -> None:
        """Leaves TensorFlow's kernel cache alone: a random op keeps its state in its kernel."""
        register = self._library.poolkit_tensorflow_register
        register.argtypes, register.restype = [ctypes.c_void_p, ctypes.c_bool], ctypes.c_char_p
        if reason := register(self._framework._handle, onednn):
            raise _unsupported(self._tf, reason.decode())


def _intra_op_threads(tf: ModuleType) -> int:
    """The threads that TensorFlow was told to give one op, or 0."""
    variable = os.environ.get("TF_NUM_INTRAOP_THREADS", "")
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    return min(threads or (int(variable) if variable.isdecimal() else 0), 2**31 - 1)
