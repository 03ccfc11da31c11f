"""Pools, rearrangements and selection against TensorFlow, and where the two differ."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import geometry
import poolkit
from tensorflow_stock import not_enabled  # noqa: F401

NHWC = {"layout": "NHWC"}


def problem(seed):
    data, options = geometry.pooling(seed, dilated=False)
    if data.ndim == 5 and seed % 2 == 0:  # TensorFlow shifts longer strides, as a test below shows.
        options["strides"] = np.minimum(options["strides"], np.add(options["window"], 1)).tolist()
    return tf.constant(np.moveaxis(data, 1, -1)), {
        "layout": f"N{options['layout'][2:]}C",
        "window": options["window"],
        "strides": options["strides"],
        "padding": ("SAME", "VALID")[seed % 2],
    }


def differentiate(function, x, seed):
    """The result, a random dy and the dx that it gives."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    dy = tf.constant(geometry.like(y, seed))
    return y, dy, tape.gradient(y, x, dy)


def in_order(options):
    return [options[key] for key in ("window", "strides", "padding", "layout")]


def row(*values):
    return tf.reshape(tf.constant(values, tf.float32), [1, 1, -1, 1])


def flat(tensor):
    return np.ravel(tensor).tolist()


@pytest.mark.parametrize("seed", range(60))
def test_pools_and_their_gradients(seed):
    x, options = problem(seed)
    y, dy, dx = differentiate(lambda x: tf.nn.max_pool(x, *in_order(options)), x, seed)
    assert_array_equal(poolkit.max_pool(x, **options), y, str(options))
    assert_allclose(poolkit.max_pool_grad(x, dy, **options), dx, 0, 1e-5, err_msg=str(options))
    y, dy, dx = differentiate(lambda x: tf.nn.avg_pool(x, *in_order(options)), x, seed)
    assert_allclose(poolkit.avg_pool(x, **options), y, 0, 1e-5, err_msg=str(options))
    ours = poolkit.avg_pool_grad(x.shape, dy, **options)
    assert_allclose(ours, dx, 0, 1e-5, err_msg=str(options))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32", "int64"])
@pytest.mark.parametrize(
    "window",
    [
        ([1, 3, 2, 1], [1, 2, 1, 1], "SAME"),
        ([1, 3, 3, 1], [1, 2, 2, 1], [[0, 0], [1, 2], [0, 1], [0, 0]]),
        ([1, 1, 1, 4], [1, 1, 1, 4], "VALID"),
    ],
)
def test_integer_maxima_with_a_window_for_every_axis(dtype, window):
    x = geometry.values(np.random.default_rng(0), (2, 9, 11, 36), dtype)
    expected = tf.nn.max_pool2d(tf.constant(x), *window).numpy()
    assert_array_equal(poolkit.max_pool(x, *window, **NHWC), expected, strict=True)


def test_dilated_and_global_pools():
    x = tf.constant(np.random.default_rng(0).standard_normal((2, 9, 11, 3), np.float32))
    expected = tf.nn.pool(x, [3, 2], "MAX", dilations=[2, 3], padding="VALID")
    assert_array_equal(poolkit.max_pool(x, (3, 2), 1, dilation=(2, 3), **NHWC), expected)
    assert_array_equal(poolkit.global_max_pool(x, **NHWC), tf.reduce_max(x, [1, 2], True))
    assert_allclose(poolkit.global_avg_pool(x, **NHWC), tf.reduce_mean(x, [1, 2], True), 0, 1e-6)


def test_the_second_gradient():
    x, ddx = np.random.default_rng(0).standard_normal((2, 2, 9, 11, 3), np.float32)
    window = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    y = tf.nn.max_pool2d(x, 3, **window)
    expected = tf.raw_ops.MaxPoolGradGrad(
        orig_input=x, orig_output=y, grad=ddx, ksize=[1, 3, 3, 1], **window
    )
    assert_array_equal(poolkit.max_pool_grad_grad(x, ddx, 3, **window, **NHWC), expected)


@pytest.mark.parametrize("block", [2, 3, 4])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW", "NCHW_VECT_C"])
@pytest.mark.parametrize("channels", [4, 12])
def test_rearrangements(block, layout, channels):
    """The CPU has only NHWC, so the other layouts go through XLA."""
    shape = {"NHWC": (2, 3, 5, channels * block**2), "NCHW": (2, channels * block**2, 3, 5)}.get(
        layout, (2, channels * block**2 // 4, 3, 5, 4)
    )
    x = geometry.values(np.random.default_rng(block), shape, "int8")
    for name in ("depth_to_space", "space_to_depth"):
        op = tf.function(getattr(tf.nn, name), jit_compile=layout != "NHWC", autograph=False)
        expected = op(tf.constant(x), block, data_format=layout).numpy()
        assert_array_equal(getattr(poolkit, name)(x, block, layout=layout), expected, strict=True)
        x = expected


@pytest.mark.parametrize("seed", range(60))
def test_selection(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(0 if seed % 10 == 9 else 1, 7, random.integers(1, 5))
    dtype = random.choice(["float16", "float32", "float64", "int8", "uint8", "int32", "int64"])
    a, b = (
        random.integers(0, 3, np.where(random.random(len(shape)) < 0.3, 1, shape)[skip:])
        for skip in (0, random.integers(0, len(shape) + 1))
    )
    a, b = np.asarray(a, dtype), np.asarray(b, dtype)
    if a.dtype.kind == "f":
        a[random.random(a.shape) < 0.2] = np.nan

    def same(ours, theirs):
        assert_array_equal(ours, np.asarray(theirs), strict=True)

    same(poolkit.equal(a, b), tf.equal(a, b))
    same(poolkit.greater(a, b), tf.greater(a, b))
    same(poolkit.greater(1, a), tf.greater(tf.ones([], dtype), a))
    left, right = a > 0, np.asarray(b > 0)
    same(poolkit.logical_and(left, right), tf.logical_and(left, right))
    same(poolkit.where(left), tf.where(left))
    axis = int(random.integers(-a.ndim, a.ndim))
    if a.shape[axis]:
        indices = random.integers(0, a.shape[axis], random.integers(0, 4, seed % 3))
        indices = np.asarray(indices, (np.int32, np.int64)[seed % 2])
        same(poolkit.gather(a, indices, axis), tf.gather(a, indices, axis=axis))


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.bfloat16, tf.uint8, tf.int64])
def test_tensors_in_give_tensors_out(dtype):
    x = tf.cast(tf.reshape(tf.range(8), [2, 4]), dtype)
    y, indices = poolkit.max_pool(x, 2, layout="CW", return_indices=True)
    assert isinstance(y, tf.Tensor)
    assert isinstance(indices, tf.Tensor)
    assert (y.dtype, indices.dtype) == (dtype, tf.int64)
    assert (flat(y), flat(indices)) == ([1, 3, 5, 7], [1, 3, 1, 3])
    assert poolkit.max_pool(x[:0], 2, layout="CW").shape == (0, 2)
    assert poolkit.plan("max_pool", x.shape, x.dtype, layout="CW", window=2)(x).dtype == dtype


def test_a_batch_that_depends_on_data_stays_in_tensors():
    scores = tf.constant([0.1, 0.9, 0.7])
    boxes = tf.constant([[0, 0, 1, 1], [0, 0, 0.5, 0.5], [1, 1, 0, 0]])
    image = tf.reshape(tf.range(9.0), [1, 3, 3, 1])
    for threshold, expected in ((0.5, [0, 1, 3, 4, 8, 6, 2, 0]), (1, [])):
        kept = poolkit.where(poolkit.greater(scores, threshold))[:, 0]
        crops = poolkit.crop_and_resize(image, poolkit.gather(boxes, kept), 0 * kept, 2, **NHWC)
        assert isinstance(crops, tf.Tensor)
        assert flat(crops) == expected


def test_tensors_are_immutable():
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be writable"):
        poolkit.max_pool(tf.ones(4), 2, layout="W", out=tf.ones(2))


def test_a_symbolic_tensor_is_refused():
    traced = tf.function(lambda x: poolkit.max_pool(x, 2, layout="W"), autograph=False)
    with pytest.raises(poolkit.InvalidArgumentError, match="DLPack"):
        traced(tf.ones(4))


def test_difference_tensorflow_counts_channels_in_its_indices():
    x = np.random.default_rng(0).standard_normal((2, 6, 8, 3), np.float32)
    _, theirs = tf.nn.max_pool_with_argmax(x, 2, 2, "VALID")
    _, ours = poolkit.max_pool(x, 2, **NHWC, return_indices=True)
    assert_array_equal(ours * 3 + np.arange(3), theirs)


def test_difference_tensorflow_can_skip_a_nan():
    x = row(1, np.nan, 2)
    assert flat(tf.nn.max_pool2d(x, [1, 3], 1, "VALID")) == [2]
    assert np.isnan(poolkit.max_pool(x, (1, 3), **NHWC)).all()


def test_difference_tensorflow_gives_a_finite_maximum_of_minus_infinity():
    x = row(-np.inf, -np.inf)
    assert flat(tf.nn.max_pool2d(x, [1, 2], 1, "VALID")) == [tf.float32.min]
    assert flat(poolkit.max_pool(x, (1, 2), **NHWC)) == [-np.inf]


def test_difference_tensorflow_gives_every_tie_the_gradient_in_three_dimensions():
    x = tf.ones([1, 1, 1, 2, 1])
    _, dy, dx = differentiate(lambda x: tf.nn.max_pool3d(x, [1, 1, 2], 1, "VALID"), x, 0)
    assert flat(dx / dy) == [1, 1]
    assert flat(poolkit.max_pool_grad(x, dy, (1, 1, 2), layout="NDHWC") / dy) == [1, 0]


def test_difference_tensorflow_shifts_same_windows_with_a_long_stride_in_three_dimensions():
    """It lets the padding go negative there, unlike in two dimensions."""
    x, window = row(0, 1, 2, 3)[None], (1, [1, 1, 4], "SAME")
    assert flat(tf.nn.max_pool3d(x, *window)) == flat(tf.nn.avg_pool3d(x, *window)) == [1]
    assert flat(tf.nn.max_pool2d(x[0], 1, [1, 4], "SAME")) == [0]
    assert flat(poolkit.max_pool(x, *window, layout="NDHWC")) == [0]


def test_difference_tensorflow_refuses_a_block_of_one():
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.nn.depth_to_space(row(1, 2), 1)
    assert flat(poolkit.depth_to_space(row(1, 2), 1, **NHWC)) == [1, 2]


def test_difference_tensorflow_takes_numbers_for_a_condition():
    assert flat(tf.where([0, 2])) == [1]
    with pytest.raises(poolkit.UnsupportedError):
        poolkit.where(np.array([0, 2]))


def test_a_tensor_that_is_differentiated_is_refused():
    def pool(x):
        return poolkit.max_pool(x, 2, layout="W")

    x = tf.range(4.0)
    variable = tf.Variable(x)
    assert isinstance(pool(variable), tf.Tensor)
    with tf.GradientTape():
        assert pool(x).numpy().tolist() == [1, 3]
        assert pool(tf.stop_gradient(2 * variable)).numpy().tolist() == [2, 6]
        for watched in (variable, 2 * variable):
            with pytest.raises(poolkit.InvalidArgumentError, match="x is watched"):
                pool(watched)
    with (
        tf.autodiff.ForwardAccumulator(x, x),
        pytest.raises(poolkit.InvalidArgumentError, match="x is watched"),
    ):
        pool(x)
