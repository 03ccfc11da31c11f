"""Very small and very large calls take routes of their own, which must not show."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit

X = np.arange(32, dtype=np.float32).reshape(4, 8)


def test_a_repeated_small_call_gives_new_arrays_and_counts():
    before = poolkit.stats()["max_pool"]
    first, second = (poolkit.max_pool(x, 2, layout="HW") for x in (X, X + 1))
    assert_array_equal(first, X[1::2, 1::2])
    assert_array_equal(second, first + 1)
    assert poolkit.stats()["max_pool"] == before + 2


@pytest.mark.parametrize(
    ("right", "wrong"),
    [({"window": 2}, {"window": 2.0}), ({"window": (1, 2)}, {"window": (1.0, 2)})],
)
def test_an_argument_that_only_equals_an_earlier_one_is_still_refused(right, wrong):
    poolkit.max_pool(X, layout="HW", **right)
    with pytest.raises(poolkit.InvalidArgumentError, match="window"):
        poolkit.max_pool(X, layout="HW", **wrong)


def test_small_calls_that_differ_in_one_respect_get_their_own_plans():
    for x in (X, X.reshape(8, 4), X.astype(np.int32), np.asfortranarray(X), X[:, ::2]):
        for window in (1, 2, (1, 2), (2, 1)):
            rows, columns = (window, window) if isinstance(window, int) else window
            largest = poolkit.max_pool(x, window, layout="HW")
            assert_array_equal(largest, x[rows - 1 :: rows, columns - 1 :: columns], strict=True)
            assert_array_equal(poolkit.min_pool(x, window, layout="HW"), x[::rows, ::columns])
    assert poolkit.max_pool(np.asfortranarray(X), 2, layout="HW").flags.f_contiguous


def test_more_small_problems_than_are_kept():
    for length in [*range(1, 600), 1]:
        assert poolkit.global_max_pool(np.arange(length), layout="W") == length - 1


def test_a_plan_leaves_a_read_only_result_alone():
    out = np.zeros((2, 4), np.float32)
    out.flags.writeable = False
    with pytest.raises(poolkit.InvalidArgumentError, match="writable"):
        poolkit.plan_from_string("max_pool shape=4,8 layout=HW window=2")(X, out=out)
    assert not out.any()


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, layout: poolkit.max_pool(x, 3, 2, 1, layout=layout),
        lambda x, layout: poolkit.max_pool(x, 11, 1, 5, layout=layout),
        lambda x, layout: poolkit.avg_pool(x, 2, layout=layout),
        lambda x, layout: poolkit.max_pool_grad(x, x, 3, 1, 1, layout=layout),
        lambda x, layout: poolkit.depth_to_space(x, 2, layout=layout),
    ],
)
def test_a_batch_beyond_the_cache_equals_its_samples(call, layout):
    x = np.random.default_rng(0).integers(-99, 99, (24, 52, 60, 56)).astype(np.float32)
    samples = [call(sample[None], layout) for sample in x]
    assert_array_equal(call(x, layout), np.concatenate(samples))


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_indices_outside_their_windows_among_many_channels(index_type):
    random = np.random.default_rng(1)
    indices = random.integers(-1, 40, (20, 36)).astype(index_type)
    dy = random.integers(1, 9, indices.shape).astype(np.float32)
    expected = np.zeros((41, 36), np.float32)
    np.add.at(expected, (indices, np.arange(36)), dy)
    dx = poolkit.max_pool_grad((40, 36), dy, 2, layout="WC", indices=indices)
    assert_array_equal(dx, expected[:40])


def test_an_index_is_not_cut_to_32_bits():
    x = np.random.default_rng(2).random((40, 32), np.float32)
    y, indices = poolkit.max_pool(x, 2, layout="WC", return_indices=True)
    indices[3, 5] += 1 << 32
    with pytest.raises(poolkit.InvalidArgumentError, match="indices"):
        poolkit.max_pool_grad(x.shape, y, 2, layout="WC", indices=indices)
