"""Stock and enabled TensorFlow in one process, which can only go from the first to the second."""

import os
import warnings
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels, test_util

import poolkit
from poolkit.tensorflow import _enable

ONEDNN = os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1"

_results = {}
_waiting = []
_spanning = {}


def on_stock(function, *arguments):
    """Has the function called before poolkit is enabled, and returns a getter of its result."""
    key = len(_waiting)
    _waiting.append((function, arguments))
    return lambda: _results[key]


def across_enabling(program):
    """For a generator function with one `yield`, at which poolkit is first enabled.

    Returns a getter of what the generator returns.
    """
    _spanning[program] = None
    return lambda: _spanning[program]


def enable_beside_a_gpu():
    """Returns the warnings, what poolkit then runs of three ops, and MaxPool's priorities."""
    devices = [
        tf.config.PhysicalDevice(f"/physical_device:{kind}:0", kind) for kind in ("CPU", "GPU")
    ]
    with (
        mock.patch.object(tf.config, "get_visible_devices", return_value=devices),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        poolkit.tensorflow.enable()
    before, x = poolkit.stats(), tf.ones([1, 4, 4, 4])
    tf.nn.depth_to_space(tf.nn.avg_pool2d(tf.nn.max_pool2d(x, 2, 1, "SAME"), 2, 1, "SAME"), 2)
    priorities = {
        kernel.priority for kernel in kernels.get_registered_kernels_for_op("MaxPool").kernel
    }
    return caught, poolkit.stats() - before, priorities


@pytest.fixture(scope="session", autouse=True)
def enabled():
    """Goes by way of `enable_beside_a_gpu`, and gives its result."""
    assert test_util.IsMklEnabled() == ONEDNN, "each folder needs a process of its own"
    # On several threads, stock's gradient of a crop's image can lose terms.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    with runs():
        _results.update(enumerate(function(*arguments) for function, arguments in _waiting))
    tf.random.set_seed(0)  # This also empties the kernel cache.
    programs = {program: program() for program in _spanning}
    for running in programs.values():
        next(running)
    beside_a_gpu = enable_beside_a_gpu()
    poolkit.tensorflow.enable()
    for program, running in programs.items():
        with pytest.raises(StopIteration) as end:
            next(running)
        _spanning[program] = end.value.value
    tf.random.set_seed(None)  # So that no test meets a stock kernel that the above has cached.
    return beside_a_gpu


@pytest.fixture(autouse=True)
def not_enabled():
    """For tests against stock. Their files' names sort before those of the files that enable."""
    assert _enable._adapter is None, "this test must run before poolkit is enabled"


@contextmanager
def runs(*ops, **counts):
    """Asserts which ops poolkit runs, and how often: once each unless a count is given."""
    before = poolkit.stats()
    yield
    assert poolkit.stats() - before == Counter(ops) + Counter(counts)
