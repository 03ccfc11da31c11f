"""`enable(xla=True)`: pools in functions that XLA compiles."""

import gc
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.python.eager import context

import poolkit.tensorflow
from tensorflow_stock import runs

# A batch of 2 is the least for which poolkit takes a 3 x 3 window of stride 2.
PICTURES = np.random.default_rng(0).standard_normal((3, 12, 12, 128), np.float32)
ANY_BATCH = [tf.TensorSpec([None, *PICTURES.shape[1:]])]
POOLS = ("max_pool", "avg_pool", "max_pool_grad", "avg_pool_grad")


@pytest.fixture(autouse=True)
def xla_enabled():
    poolkit.tensorflow.enable(xla=True)
    yield
    poolkit.tensorflow.enable()


def compiled(function, **options):
    return tf.function(function, autograph=False, jit_compile=True, **options)


def on_xla_alone(function, *arguments):
    poolkit.tensorflow.enable()
    with runs():
        results = compiled(function)(*arguments)
    poolkit.tensorflow.enable(xla=True)
    return results


def assert_close(results, expected, tolerance=1e-5):
    for found, wanted in zip(*map(tf.nest.flatten, (results, expected)), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        assert_allclose(np.float64(found), np.float64(wanted), tolerance, tolerance)


def stem(x):
    return tf.nn.max_pool2d(x, 3, 2, "SAME")


def pools(x):
    return tf.nn.avg_pool2d(stem(x), 3, 1, "SAME")


def with_gradient(function):
    def program(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return y, tape.gradient(y, x, y)

    return program


@pytest.fixture(scope="module")
def expected():
    """The pools and their gradient. Each sample's are independent of the others."""
    return on_xla_alone(with_gradient(pools), PICTURES)


def test_each_rank_layout_and_padding(poolkit_takes_every_pool):
    cases = [
        (pool, shape, window, strides, padding, layout)
        for pool in (tf.nn.max_pool, tf.nn.avg_pool)
        for shape, window, strides, padding, layout in (
            ((2, 9, 3), 4, 3, "SAME", "NWC"),
            ((2, 7, 8, 3), (3, 2), (2, 3), "VALID", "NHWC"),
            ((2, 3, 7, 8), (2, 4), (1, 3), "SAME", "NCHW"),
            ((1, 5, 6, 9, 2), (2, 3, 1), (1, 2, 4), "SAME", "NDHWC"),
            ((1, 2, 5, 6, 7), 3, 2, "VALID", "NCDHW"),
        )
    ]
    arrays = [np.random.default_rng(0).standard_normal(case[1], np.float32) for case in cases]

    def program(arrays):
        return [
            with_gradient(lambda x, case=case: case[0](x, *case[2:]))(x)
            for case, x in zip(cases, arrays, strict=True)
        ]

    with runs(**dict.fromkeys(POOLS, 5)):
        results = compiled(program)(arrays)
    assert_close(results, on_xla_alone(program, arrays))


def test_each_kind_of_dtype_and_windows_that_are_tensors(poolkit_takes_every_pool):
    def program(x):
        floats = [tf.cast(x, dtype) for dtype in (tf.float16, tf.bfloat16, tf.float64)]
        integers = [tf.cast(abs(9 * x), dtype) for dtype in (tf.uint8, tf.int32)]
        options = {"ksize": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
        second = with_gradient(lambda x: tf.raw_ops.MaxPoolV2(input=x, **options))(x)
        return [*map(stem, floats + integers), second]

    with runs("max_pool_grad", max_pool=6):
        results = compiled(program)(PICTURES[..., :2])
    assert_close(results, on_xla_alone(program, PICTURES[..., :2]))


def test_second_derivatives(poolkit_takes_every_pool):
    first = with_gradient(lambda x: tf.nn.max_pool2d(x, [1, 2], 1, "VALID"))
    with runs("max_pool", "max_pool_grad_grad", max_pool_grad=2):
        dx, ddx = compiled(with_gradient(lambda x: first(x)[1]))(
            tf.reshape([1.0, 3, 2], [1, 1, 3, 1])
        )
    assert np.ravel([dx, ddx]).tolist() == [0, 6, 0, 0, 12, 0]


def test_disjoint_windows_stay_with_xla_but_not_their_gradient():
    with runs("max_pool_grad"):
        compiled(with_gradient(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID")))(
            tf.ones([2, 32, 32, 32])
        )


def test_the_gradient_of_a_global_average_stays_with_xla():
    with runs():
        compiled(with_gradient(lambda x: tf.nn.avg_pool2d(x, 32, 1, "VALID")))(
            tf.ones([2, 32, 32, 32])
        )


def test_an_unknown_batch_goes_by_its_size_and_may_be_empty(expected):
    program = compiled(with_gradient(pools), input_signature=ANY_BATCH)
    for batch, ops in ((2, POOLS), (1, ()), (0, ())):
        with runs(*ops):
            results = program(PICTURES[:batch])
        assert_close(results, [tensor[:batch] for tensor in expected])


def test_an_empty_batch_that_is_known():
    y, dx = compiled(with_gradient(pools))(PICTURES[:0])
    assert (y.shape, dx.shape) == ((0, 6, 6, 128), (0, 12, 12, 128))


def test_a_batch_that_depends_on_the_data(expected):
    program = compiled(lambda x, keep: with_gradient(pools)(tf.boolean_mask(x, keep > 0)))
    with runs(*POOLS):
        results = program(PICTURES, np.float32([1, 0, 1]))
    assert_close(results, [tensor[::2] for tensor in expected])


def test_unknown_heights_stay_with_xla(expected):
    with runs():
        y = compiled(pools, input_signature=[tf.TensorSpec([3, None, None, 128])])(PICTURES)
    assert_close(y, expected[0])


def test_a_tape_outside_the_function(expected):
    with runs(*POOLS):
        assert_close(with_gradient(compiled(pools))(tf.constant(PICTURES)), expected)


def test_loops_and_branches_inside_and_a_plain_function_outside():
    def step(i, x):
        return i + 1, tf.cond(i > 0, lambda: tf.nn.max_pool2d(x, 3, 1, "SAME"), lambda: -x)

    def outer(x, count):
        """The compiled function is gone by the time that this one runs."""
        y = compiled(lambda x: tf.while_loop(lambda i, _: i < count, step, (0, x))[1])(x)
        gc.collect()
        return y

    with runs(max_pool=2):
        y = tf.function(outer, autograph=False)(PICTURES, tf.constant(3))
    assert_array_equal(y, poolkit.max_pool(-PICTURES, 5, 1, "same", layout="NHWC"))


def test_keras_trains_to_the_same_weights():
    def fit(jit_compile):
        tf.keras.utils.set_random_seed(0)
        layers = tf.keras.layers
        stack = [layers.Dense(128), layers.MaxPooling2D(3, 2, "same"), layers.Flatten()]
        model = tf.keras.Sequential([*stack, layers.Dense(1)])
        model.compile(tf.keras.optimizers.SGD(1e-4), "mse", jit_compile=jit_compile)
        pictures = np.concatenate([PICTURES, -PICTURES[:2]])
        with runs(max_pool=2, max_pool_grad=2):
            model.fit(pictures, np.arange(5.0), batch_size=3, shuffle=False, verbose=0)
        return model.get_weights()

    assert_close(fit(True), fit(False))


@pytest.mark.parametrize("signature", [None, [tf.TensorSpec([None] * 4)]])
def test_a_stride_of_zero_stays_an_error(signature):
    def gradient(dy):
        zeros = [1, 0, 0, 0]
        return tf.raw_ops.AvgPoolGrad(
            orig_input_shape=zeros, grad=dy, ksize=zeros, strides=zeros, padding="VALID"
        )

    with pytest.raises(tf.errors.InvalidArgumentError, match="must be positive"):
        compiled(gradient, input_signature=signature)(tf.ones([1, 0, 0, 0]))


def test_a_gradient_of_the_wrong_shape_gets_xlas_error():
    options = {"ksize": [1, 3, 3, 1], "strides": [1, 1, 1, 1], "padding": "SAME"}

    def of_maximum(x, dy):
        return tf.raw_ops.MaxPoolGrad(orig_input=x, orig_output=x, grad=dy, **options)

    def of_average(x, dy):
        return tf.raw_ops.AvgPoolGrad(orig_input_shape=tf.shape(x), grad=dy, **options)

    def error(function, signature, dy, *, xla):
        poolkit.tensorflow.enable(xla=xla)
        with pytest.raises(tf.errors.OpError) as raised:
            compiled(function, input_signature=signature)(PICTURES, dy)
        return raised.type, raised.value.message.splitlines()[0]

    for case in (
        (of_maximum, None, PICTURES[:, 1:]),
        (of_maximum, 2 * ANY_BATCH, PICTURES[:2]),
        (of_average, None, PICTURES[:, 1:]),
    ):
        assert error(*case, xla=True) == error(*case, xla=False)


def test_a_saved_model_has_only_stock_ops_and_is_served_when_loaded(expected, tmp_path):
    module = tf.Module()
    module.pools = compiled(pools, input_signature=ANY_BATCH)
    with runs("max_pool", "avg_pool"):
        module.pools(PICTURES)
    tf.saved_model.save(module, tmp_path, module.pools.get_concrete_function())
    saved = (tmp_path / "saved_model.pb").read_bytes()
    assert b"MaxPool" in saved
    assert b"XlaCallModule" not in saved
    with runs("max_pool", "avg_pool"):
        assert_close(tf.saved_model.load(tmp_path).pools(PICTURES), expected[0])


def test_a_function_keeps_what_it_first_ran_on():
    served, left = compiled(stem), compiled(lambda x: -stem(x))
    served(PICTURES)
    poolkit.tensorflow.enable()
    left(PICTURES)
    for xla in (False, True):
        poolkit.tensorflow.enable(xla=xla)
        with runs("max_pool"):
            served(PICTURES), left(PICTURES)


@pytest.mark.parametrize("other", ["/device:GPU:0", "/job:worker/replica:0/task:0/device:CPU:0"])
def test_another_device_would_lack_the_handler(other):
    devices = [*tf.config.list_logical_devices(), tf.config.LogicalDevice(other, other[-5:-2])]
    with mock.patch.object(tf.config, "list_logical_devices", return_value=devices), runs():
        compiled(stem)(PICTURES)


def test_a_copy_is_freed_with_its_function():
    def names():
        gc.collect()
        return set(context.context().list_function_names())

    before, function = names(), compiled(stem)
    function(PICTURES)
    assert any("poolkit" in name for name in names() - before)
    del function
    gc.collect()
    assert names() <= before
