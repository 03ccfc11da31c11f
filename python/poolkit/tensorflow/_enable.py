"""Registers the adapter's kernels with the TensorFlow of this process."""

import ctypes
import os
import threading
import warnings
from types import ModuleType

from .._base.adapters import import_framework, load_adapter, release_of
from ._guards import guard_max_pools
from ._internals import internal, loaded_library, unsupported
from ._xla_functions import FunctionRewriter

_OLDEST, _TOO_NEW = (2, 16), (3,)
_LIBRARY = "tensorflow_framework"

_lock = threading.Lock()
_adapter: "_Adapter | None" = None
_rewriter: FunctionRewriter | None = None


def enable(*, xla: bool = False) -> None:
    """Replaces TensorFlow's CPU kernels with poolkit's for the rest of the process.

    Call it after setting `tf.config`'s threads and visible devices. A later call reads those
    settings again. Ops, functions and sessions that have already run keep stock's kernels.

    With a GPU or another accelerator visible, it warns and replaces only oneDNN's pools, since the
    other kernels would draw their ops away from that device.

    Args:
        xla: Whether to serve the pools of functions with `jit_compile=True` too, where that is
            faster than XLA's own code. For functions that have not run, the last call counts.

    Raises:
        ImportError: TensorFlow is not installed.
        UnsupportedError: The adapter cannot serve this TensorFlow. Nothing has changed.
    """
    global _adapter, _rewriter  # noqa: PLW0603
    tf = import_framework("tensorflow")
    with _lock:
        if not _OLDEST <= release_of(tf.__version__) < _TOO_NEW:
            raise unsupported(tf, f"it needs {_OLDEST[0]}.{_OLDEST[1]} or a later {_OLDEST[0]}.x")
        if xla and _rewriter is None:
            _rewriter = FunctionRewriter(tf)
        if _adapter is None:
            _adapter = _Adapter(tf)
        if _rewriter is not None:
            _rewriter.switch(on=xla)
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


class _Adapter:
    """Making one checks TensorFlow, and then replaces oneDNN's pools."""

    def __init__(self, tf: ModuleType) -> None:
        self._tf = tf
        find_op = internal(tf, "python.framework.op_def_registry", "get")
        onednn_is_on = internal(tf, "python.util._pywrap_util_port", "IsMklEnabled")()
        generated_ops = internal(tf, "python.ops.nn_ops", "gen_nn_ops")
        self._framework = loaded_library(tf, _LIBRARY)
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
            raise unsupported(self._tf, reason.decode())


def _intra_op_threads(tf: ModuleType) -> int:
    """The threads that TensorFlow was told to give one op, or 0."""
    variable = os.environ.get("TF_NUM_INTRAOP_THREADS", "")
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    return min(threads or (int(variable) if variable.isdecimal() else 0), 2**31 - 1)
