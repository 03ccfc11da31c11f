"""Whole programs in each of TensorFlow's modes, and the values that differ from stock's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import poolkit
from tensorflow_stock import ONEDNN, on_stock, runs

v1 = tf.compat.v1
PICTURES = np.random.default_rng(0).standard_normal((3, 12, 12, 4), np.float32)
LAYER_RUNS = {"max_pool": 2, "max_pool_grad": 2, "avg_pool": 2, "avg_pool_grad": 2}
LAYER_RUNS |= {"depth_to_space": 2, "space_to_depth": 2}
LAYER_RUNS |= {"crop_and_resize": 1, "crop_and_resize_grad_image": 1}


def layers(x):
    x = tf.nn.max_pool2d(x, 3, 1, "SAME")
    x = tf.nn.depth_to_space(tf.nn.avg_pool2d(x, 2, 1, "SAME"), 2)
    x = tf.image.crop_and_resize(x, [[0.1, 0.2, 0.9, 0.7], [0.8, 0.1, 0.3, 0.9]], [2, 0], [8, 8])
    x = tf.nn.space_to_depth(x, 2)[..., None]
    return tf.nn.avg_pool3d(tf.nn.max_pool3d(x, 2, 2, "VALID"), 2, 1, "SAME")


def with_gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layers(x)
    return y, tape.gradient(y, x)


def in_a_session():
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 12, 12, 4])
        y = layers(x)
        return session.run([y, tf.gradients(y, x)[0]], {x: PICTURES})


MODES = {
    "eager": lambda: with_gradient(tf.constant(PICTURES)),
    "function": lambda: tf.function(with_gradient, autograph=False)(tf.constant(PICTURES)),
    "session": in_a_session,
}


@pytest.mark.parametrize(
    ("mode", "stock"), [pytest.param(run, on_stock(run), id=name) for name, run in MODES.items()]
)
def test_a_program_in_each_mode(mode, stock):
    before = poolkit.stats()
    results = mode()
    counts = poolkit.stats() - before
    del counts["crop_and_resize_grad_boxes"]  # Graphs prune it.
    assert counts == LAYER_RUNS
    for result, expected in zip(results, stock(), strict=True):
        assert_allclose(result, expected, 0, 1e-5)


def fit(data_format="channels_last"):
    tf.keras.utils.set_random_seed(0)
    keras, options = tf.keras.layers, {"data_format": data_format}
    first = data_format == "channels_first"
    model = tf.keras.Sequential(
        [
            tf.keras.Input(PICTURES.shape[1:]),
            keras.Conv2D(4, 3),
            keras.Permute((3, 1, 2) if first else (1, 2, 3)),
            keras.MaxPooling2D(3, 2, "same", **options),
            keras.AveragePooling2D(2, 1, **options),
            keras.Flatten(**options),
            keras.Dense(1),
        ]
    )
    model.compile(tf.keras.optimizers.SGD(0.01), "mse")
    history = model.fit(PICTURES, np.arange(3.0), epochs=3, shuffle=False, verbose=0).history
    return [history["loss"], *model.get_weights()]


@pytest.mark.parametrize("stock", [on_stock(fit)], ids=[""])
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_keras_trains_to_the_same_weights(stock, data_format):
    with runs(max_pool=3, max_pool_grad=3, avg_pool=3, avg_pool_grad=3):
        results = fit(data_format)
    for result, expected in zip(results, stock(), strict=True):
        assert_allclose(result, expected, 1e-5, 1e-5)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("kind", ["MAX", "AVG"])
def test_where_after_a_pool_of_an_empty_batch(kind, layout):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 4, 4, 4])
        y = tf.nn.pool(x, [2, 2], kind, padding="SAME", data_format=layout)
        peaks = tf.where(tf.equal(y, x))
        for batch in (0, 2, 0):
            with runs(f"{kind.lower()}_pool"):
                pooled, rows = session.run([y, peaks], {x: np.ones((batch, 4, 4, 4))})
            assert pooled.shape == (batch, 4, 4, 4)
            assert_array_equal(rows, np.argwhere(np.ones(pooled.shape)), strict=True)


def test_one_node_serves_many_shapes_on_several_threads():
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [1, 1, None, 1])
        y = tf.nn.max_pool2d(x, [1, 2], 1, "VALID")

        def run(width):
            return session.run(y, {x: np.arange(width).reshape(1, 1, -1, 1)}).ravel().tolist()

        widths = [*range(2, 42)] * 3
        with runs(max_pool=len(widths)), ThreadPoolExecutor(4) as threads:
            assert list(threads.map(run, widths)) == [list(range(1, width)) for width in widths]


def test_constant_folding_and_second_derivatives():
    x = tf.reshape([1.0, 3, 2], [1, 1, 3, 1])
    folded = tf.function(lambda: tf.nn.max_pool2d(x.numpy(), [1, 2], 1, "VALID"), autograph=False)
    with runs("max_pool"):
        assert np.ravel([folded(), folded()]).tolist() == [3, 3, 3, 3]
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            cubes = tf.nn.max_pool2d(x, [1, 2], 1, "VALID") ** 3
        dx = inner.gradient(cubes, x)
    with runs("max_pool_grad_grad", "max_pool_grad"):
        assert np.ravel(outer.gradient(dx, x)).tolist() == pytest.approx([0, 36, 0])


def test_xla_bypasses_poolkit_by_default(poolkit_takes_every_pool):
    def pool(x):
        return tf.nn.max_pool2d(x, 3, 2, "SAME")

    expected = pool(PICTURES)
    with runs():
        assert_array_equal(tf.function(pool, jit_compile=True, autograph=False)(PICTURES), expected)


def test_beside_a_gpu_no_kernel_that_could_move_an_op_is_replaced(enabled):
    (warning,), counts, priorities = enabled
    assert warning.category is RuntimeWarning
    assert "set_visible_devices([], 'GPU')" in str(warning.message)
    assert warning.filename.endswith("tensorflow_stock.py")
    assert counts == ({"max_pool": 1, "avg_pool": 1} if ONEDNN else {})
    assert priorities == {0}


def test_enabling_again_changes_nothing():
    poolkit.tensorflow.enable()
    with runs("max_pool"):
        assert tf.nn.max_pool2d(PICTURES, 5, 4, "SAME").shape == (3, 3, 3, 4)


def row(*values, rank=4):
    return tf.reshape(tf.constant(values, tf.float32), [1] * (rank - 2) + [-1, 1])


def maximum_and_gradient(x, window):
    with tf.GradientTape() as tape:
        tape.watch(x)
        pool = tf.nn.max_pool2d if x.ndim == 4 else tf.nn.max_pool3d
        y = pool(x, [1] * (x.ndim - 3) + [window], 1, "VALID")
    return np.ravel(y).tolist(), np.ravel(tape.gradient(y, x)).tolist()


def test_difference_a_nan_wins():
    assert_array_equal(np.hstack(maximum_and_gradient(row(1, np.nan, 2), 3)), [np.nan, 0, 1, 0])


def test_difference_the_maximum_of_minus_infinity_is_not_finite():
    assert maximum_and_gradient(row(-np.inf, -np.inf), 2) == ([-np.inf], [1, 0])


def test_difference_the_first_tie_gets_the_gradient_in_three_dimensions():
    assert maximum_and_gradient(row(1, 1, rank=5), 2) == ([1], [1, 0])


def test_difference_a_long_stride_does_not_shift_a_same_window():
    x = row(0, 1, 2, 3, rank=5)
    for pool in (tf.nn.max_pool3d, tf.nn.avg_pool3d):
        assert np.ravel(pool(x, 1, [1, 1, 4], "SAME")).tolist() == [0]


def test_difference_an_empty_dy_gives_zeros():
    x, empty = row(1, 2), tf.zeros([1, 1, 0, 1])
    window = {"ksize": [1, 1, 3, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}
    dx = tf.raw_ops.MaxPoolGrad(orig_input=x, orig_output=empty, grad=empty, **window)
    assert np.ravel(dx).tolist() == [0, 0]


def test_difference_the_last_sample_of_a_crop_stays_on_the_image():
    image = tf.ones([1, 1, 100, 1])
    for size in range(2, 40):
        y = tf.image.crop_and_resize(image, [[0, 0.3, 1, 1]], [0], [1, size])
        assert_allclose(y, 1, 1e-6)


@pytest.mark.skipif(not ONEDNN, reason="only oneDNN's kernel takes it")
def test_difference_an_average_across_channels():
    x, window = tf.reshape([1.0, 3, 8, 4], [1, 1, 1, 4]), [1, 1, 1, 2]
    assert np.ravel(tf.nn.avg_pool2d(x, window, window, "VALID")).tolist() == [2, 6]


@pytest.mark.parametrize(("batched", "index_type"), [(False, "int32"), (True, "int64")])
def test_difference_a_window_across_channels_has_an_argmax(batched, index_type):
    x, window = tf.constant(PICTURES), [1, 1, 1, 2]
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, indices = tf.nn.max_pool_with_argmax(
            x, window, window, "VALID", output_dtype=index_type, include_batch_in_index=batched
        )
    maxima = PICTURES.reshape(3, 12, 12, 2, 2).max(-1)
    assert_array_equal(y, maxima, strict=True)
    rows = 1 if batched else 3
    named = np.take_along_axis(PICTURES.reshape(rows, -1), np.reshape(indices, (rows, -1)), 1)
    assert_array_equal(named.reshape(indices.shape), maxima, strict=True)
    assert_array_equal(tape.gradient(y, x), maxima.repeat(2, -1) == PICTURES)


def with_five_strides():
    window = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 3, 1], "padding": "VALID"}
    mean = tf.raw_ops.AvgPool(value=PICTURES, **window)
    dx = tf.raw_ops.AvgPoolGrad(orig_input_shape=PICTURES.shape, grad=mean, **window)
    first = {"ksize": [1, 1, 2, 2], "strides": [1, 1, 4, 2, 3], "data_format": "NCHW"}
    return mean, dx, tf.raw_ops.MaxPool(input=PICTURES, **window | first)


@pytest.mark.skipif(not ONEDNN, reason="only oneDNN's kernels take it")
@pytest.mark.parametrize("stock", [ONEDNN and on_stock(with_five_strides)], ids=[""])
def test_onednn_ignores_the_depth_among_five_strides(stock):
    with runs("max_pool", "avg_pool", "avg_pool_grad"):
        for result, expected in zip(with_five_strides(), stock(), strict=True):
            assert_allclose(result, expected, 0, 1e-6)
