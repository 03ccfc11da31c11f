"""`poolkit.tensorflow` with oneDNN off, and `enable` itself."""

import ctypes
import shutil
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import poolkit
from poolkit.tensorflow import _enable, _xla_pools
from tensorflow_suite import *  # noqa: F403


@pytest.fixture
def fresh(monkeypatch):
    """Makes `enable` start from the beginning."""
    monkeypatch.setattr(_enable, "_adapter", None)
    return monkeypatch


def test_without_tensorflow_the_error_names_the_extra(fresh):
    fresh.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(ImportError, match=r"pip install 'poolkit\[tensorflow\]'"):
        poolkit.tensorflow.enable()


@pytest.mark.parametrize("version", ["1.15.5", "2.15.1", "3.0.0-rc0", "unknown"])
def test_a_version_that_cannot_be_served(fresh, version):
    fresh.setattr(tf, "__version__", version)
    with pytest.raises(poolkit.UnsupportedError, match=f"TensorFlow {version}: it needs 2.16"):
        poolkit.tensorflow.enable()


def test_a_tensorflow_whose_internals_have_moved(fresh):
    fresh.delattr(sys.modules["tensorflow.python.framework.op_def_registry"], "get")
    with pytest.raises(poolkit.UnsupportedError, match=r"has no .*op_def_registry\.get"):
        poolkit.tensorflow.enable()


def test_a_tensorflow_without_its_framework_library(fresh):
    fresh.setattr(_enable, "_LIBRARY", "absent")
    with pytest.raises(poolkit.UnsupportedError, match=r"has not loaded libabsent\.so"):
        poolkit.tensorflow.enable()


def test_a_library_without_the_c_api(fresh, tmp_path):
    # A copy, since the adapter that is loaded has registered already.
    copy = shutil.copy(_enable.load_adapter("tensorflow")._name, tmp_path)
    fresh.setattr(_enable, "load_adapter", lambda _: ctypes.CDLL(copy))
    fresh.setattr(_enable, "loaded_library", lambda *_: ctypes.CDLL("libm.so.6"))
    with pytest.raises(poolkit.UnsupportedError, match="its C API has no TF_NewStatus"):
        poolkit.tensorflow.enable()


def test_an_xla_that_cannot_be_served_is_an_error_that_changes_nothing(fresh):
    fresh.setattr(_enable, "_rewriter", None)
    fresh.setattr(_xla_pools, "_GET_API", "absent")
    with pytest.raises(poolkit.UnsupportedError, match="does not export XLA's FFI"):
        poolkit.tensorflow.enable(xla=True)
    assert (_enable._adapter, _enable._rewriter) == (None, None)


def test_kernels_keep_to_the_intra_op_threads(monkeypatch):
    """poolkit's threads start when they are first needed."""
    x, threads = tf.ones([8, 128, 128, 32]), poolkit.get_num_threads()

    def threads_after_a_pool():
        assert tf.nn.max_pool2d(x, 3, 1, "SAME").shape == x.shape
        return len(list(Path("/proc/self/task").iterdir()))

    try:
        before = threads_after_a_pool()
        poolkit.set_num_threads(threads + 3)
        assert threads_after_a_pool() <= before
        monkeypatch.setattr(tf.config.threading, "get_intra_op_parallelism_threads", lambda: 0)
        poolkit.tensorflow.enable()
        assert threads_after_a_pool() > before
    finally:
        monkeypatch.undo()
        poolkit.set_num_threads(threads)
        poolkit.tensorflow.enable()
