"""DLPack's versions and flags, and what may be an `out`."""

import array
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from array_forms import COPIED, READ_ONLY, Convertible, Foreign, Relabelled

X = np.array([1, 3, 2, 0], np.float32)


def pool(x, **options):
    return poolkit.max_pool(x, 2, layout="W", **options)


class Unversioned(Foreign):
    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


class UnversionedBuffer(array.array):
    def __dlpack__(self, stream=None):
        return np.asarray(memoryview(self)).__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.parametrize(
    ("wrap", "reason"),
    [
        (Unversioned, "its DLPack capsule has no version"),
        (lambda data: Relabelled(data, flags=READ_ONLY), "is read-only"),
        (lambda data: Relabelled(data, flags=COPIED), "its library exports only a copy"),
        (Convertible, "is a Convertible, whose conversion to NumPy may be a copy"),
    ],
)
def test_what_may_be_immutable_or_a_copy_is_an_input_but_no_out(wrap, reason):
    assert_array_equal(pool(wrap(X)), pool(X), strict=True)
    plan = poolkit.plan("max_pool", X.shape, X.dtype, layout="W", window=2)
    values, indices = np.zeros(2, np.float32), np.zeros(2, np.int64)
    for attempt in (
        lambda: pool(X, out=wrap(values)),
        lambda: plan(X, out=wrap(values)),
        lambda: pool(X, return_indices=True, out=(values, wrap(indices))),
    ):
        with pytest.raises(poolkit.InvalidArgumentError, match=f"must be writable but {reason}"):
            attempt()
    assert not values.any()
    assert not indices.any()


def test_a_numpy_scalar_is_no_out():
    with pytest.raises(poolkit.InvalidArgumentError, match="writable but is a NumPy scalar"):
        poolkit.equal(1, 1, out=np.False_)
    assert poolkit.equal(1, 1, out=np.array(False))


@pytest.mark.parametrize("wrap", [Foreign, memoryview, lambda data: Relabelled(data, minor=99)])
def test_what_says_that_it_is_writable_is_written(wrap):
    values = np.zeros(2, np.float32)
    pool(X, out=wrap(values))
    assert values.tolist() == [3, 2]


def test_a_buffer_says_what_an_unversioned_capsule_cannot():
    assert pool(X, out=UnversionedBuffer("f", [0, 0])).tolist() == [3, 2]


@pytest.mark.parametrize("argument", ["x", "out"])
def test_an_unknown_major_version_is_refused_and_its_deleter_called(argument):
    arrays = {"x": X.copy(), "out": np.zeros(2, np.float32)}
    memory = weakref.ref(arrays[argument])
    arrays[argument] = Relabelled(arrays[argument], major=2)
    with pytest.raises(poolkit.InvalidArgumentError, match=f"{argument} cannot .* version is 2"):
        pool(**arrays)
    del arrays
    assert memory() is None
