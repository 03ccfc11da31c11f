"""The native call and its plan cache, at small and large sizes."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from array_forms import Foreign
from poolkit import _core
from samples import SAMPLES
from samples import call as call_sample

X = np.arange(32, dtype=np.float32).reshape(4, 8)


def test_a_repeated_small_call_gives_new_arrays_and_counts():
    before = poolkit.stats()["max_pool"]
    first, second = (poolkit.max_pool(x, 2, layout="HW") for x in (X, X + 1))
    assert_array_equal(first, X[1::2, 1::2])
    assert_array_equal(second, first + 1)
    assert poolkit.stats()["max_pool"] == before + 2


def test_bfloat16_needs_no_conversion_once_it_has_been_met():
    x = X.astype(ml_dtypes.bfloat16)
    first = poolkit.max_pool(x, 2, layout="HW")
    direct = _core.call("max_pool", (x,), {"layout": "HW", "window": 2})
    assert_array_equal(first, x[1::2, 1::2], strict=True)
    assert_array_equal(direct, first, strict=True)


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


def plans_made_by(function):
    before = _core.plan_cache_counts()[1]
    function()
    return _core.plan_cache_counts()[1] - before


def pool_rows(lengths):
    for length in lengths:
        assert poolkit.global_max_pool(np.arange(length), layout="L") == length - 1


@pytest.mark.parametrize("op", SAMPLES)
def test_every_op_is_planned_once(op):
    call_sample(op)
    assert plans_made_by(lambda: call_sample(op)) == 0


def test_all_forms_of_a_call_share_a_plan():
    x, out = np.ones((601, 500), np.float32), np.empty((300, 250), np.float32)
    assert plans_made_by(lambda: poolkit.max_pool(x, 2, layout="HW")) == 1
    for other in (np.asfortranarray(x), x.astype(">f4"), Foreign(x), memoryview(x)):
        assert plans_made_by(lambda x=other: poolkit.max_pool(x, 2, layout="HW")) == 0
        assert plans_made_by(lambda x=other: poolkit.max_pool(x, 2, layout="HW", out=out)) == 0


def test_options_of_numpy_types_are_cached_by_their_current_value():
    window = np.array([1, 2])
    assert poolkit.max_pool(X, window, layout="HW").shape == (4, 4)
    assert plans_made_by(lambda: poolkit.max_pool(X, window, layout="HW")) == 0
    window[0] = 2
    assert poolkit.max_pool(X, window, layout="HW").shape == (2, 4)


def test_a_list_that_holds_itself_is_refused():
    window = []
    window.append(window)
    with pytest.raises(poolkit.InvalidArgumentError, match="window must be an integer"):
        poolkit.max_pool(X, window, layout="HW")


def test_a_thousand_shapes_in_rotation_stay_cached():
    pool_rows(range(1, 1001))
    assert plans_made_by(lambda: pool_rows(range(1, 1001))) == 0


def test_the_cache_drops_the_least_recently_used_plan():
    held = poolkit.plan("global_max_pool", (3,), "int64", layout="L")
    pool_rows([1, 2])
    for length in range(2000, 4100):
        pool_rows([length, 1])
    assert _core.plan_cache_counts()[0] == 2048
    assert plans_made_by(lambda: pool_rows([1])) == 0
    assert plans_made_by(lambda: pool_rows([2])) == 1
    assert held(np.array([4, 6, 5])) == 6


def test_threads_share_plans_while_they_are_dropped():
    def work(order):
        x = np.asarray(X, order=order)
        for length in range(1, 1500):
            pool_rows([length + 1500 * (order == "F")])
            y = poolkit.max_pool(x, 2, layout="HW")
            assert y.flags[order]
            assert (y == X[1::2, 1::2]).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "CFCF"))


def test_a_cached_plan_still_checks_its_other_inputs():
    dy = np.ones((2, 4), np.float32)
    poolkit.max_pool_grad(X, dy, 2, layout="HW")
    for wrong, message in ((dy.T, "dy must have shape"), (dy.view("i4"), "dy must have dtype")):
        with pytest.raises(poolkit.InvalidArgumentError, match=message):
            poolkit.max_pool_grad(X, wrong, 2, layout="HW")


def view_of(array):
    strides = [stride // array.itemsize for stride in array.strides]
    return _core.View(array.ctypes.data, array.dtype.name, array.shape, strides)


def test_an_adapter_passes_addresses_and_allocates_the_results():
    def allocate(dtype, shape, strides):
        assert strides == (1, 4)
        result = np.empty(shape, dtype)
        return result, view_of(result)

    options = {"layout": "HW", "window": 2, "return_indices": True}
    made = _core.call("max_pool", [view_of(X.T)], options, allocate=allocate)
    given = np.empty((4, 2), np.float32), np.empty((4, 2), np.int64)
    _core.call("max_pool", [view_of(X.T)], options, [view_of(array) for array in given])
    for y, indices in (made, given):
        assert_array_equal(y, X.T[1::2, 1::2])
        assert indices.tolist() == [[5, 7], [13, 15], [21, 23], [29, 31]]


def test_an_executor_must_come_in_a_capsule_of_its_name():
    new_capsule = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))
    for wrong in (1, new_capsule(X.ctypes.data, b"other", None)):
        with pytest.raises(ValueError, match="PyCapsule"):
            _core.call("global_max_pool", [X], {"layout": "HW"}, executor=wrong)


def test_a_tuple_is_never_taken_for_an_address():
    with pytest.raises(poolkit.InvalidArgumentError, match="x must offer DLPack"):
        poolkit.max_pool((X.ctypes.data, "float32", (4,), (1,), -1), 2, layout="W")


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
