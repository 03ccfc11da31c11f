"""Stock and enabled TensorFlow in one process, which can only go from the first to the second."""

import os
from collections import Counter
from contextlib import contextmanager

import pytest
import tensorflow as tf
from tensorflow.python.framework import test_util

import poolkit

ONEDNN = os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1"
SCALE = float(os.environ.get("POOLKIT_TEST_SCALE", "1"))

_results = {}
_waiting = []


def seeds(count):
    return range(max(round(count * SCALE), 1))


def on_stock(function, *arguments):
    """Has the function called before poolkit is enabled, and returns a getter of its result."""
    key = len(_waiting)
    _waiting.append((function, arguments))
    return lambda: _results[key]


@pytest.fixture(scope="session", autouse=True)
def enabled():
    assert test_util.IsMklEnabled() == ONEDNN, "each test file needs a process of its own"
    # On several threads, stock's gradient of a crop's image can lose terms.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    with runs():
        _results.update(enumerate(function(*arguments) for function, arguments in _waiting))
    poolkit.tensorflow.enable()


@contextmanager
def runs(*ops, **counts):
    """Asserts which ops poolkit runs, and how often: once each unless a count is given."""
    before = poolkit.stats()
    yield
    assert poolkit.stats() - before == Counter(ops) + Counter(counts)
