"""`crop_and_resize` and its gradients against TensorFlow, and where the two differ."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import geometry
import poolkit
from tensorflow_stock import not_enabled  # noqa: F401

# On several threads, TensorFlow's image gradient now and then loses terms where boxes overlap.
tf.config.threading.set_intra_op_parallelism_threads(1)

LAYOUTS = pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
METHODS = pytest.mark.parametrize("method", ["bilinear", "nearest"])


def problem(seed):
    """A channels-last image, and the arguments that follow it."""
    random = np.random.default_rng(seed)
    x = geometry.arranged(geometry.images(random), "NCHW", "NHWC")
    boxes, box_indices = geometry.boxes(random, len(x))
    return x, (boxes, box_indices.astype(np.int32), random.integers(1, 20, 2).tolist())


def stock(x, boxes, box_indices, crop_size, dy=None, **options):
    """The crops, or with `dy` the gradients of the image and the boxes."""
    leaves = [tf.constant(x), tf.constant(boxes)]
    with tf.GradientTape() as tape:
        tape.watch(leaves[x.dtype.kind != "f" :])
        y = tf.image.crop_and_resize(*leaves, box_indices, crop_size, **options)
    return y.numpy() if dy is None else tape.gradient(y, leaves, tf.constant(dy))


@pytest.mark.parametrize("seed", range(50))
@METHODS
@LAYOUTS
def test_crops_and_their_gradients(seed, method, layout):
    x, arguments = problem(seed)
    options = {"method": method, "extrapolation_value": (0, -2.5)[seed % 2]}
    y = stock(x, *arguments, **options)
    dy = geometry.like(y, seed)
    dx, dboxes = stock(x, *arguments, dy, **options)

    x, y, dy, dx = (geometry.arranged(array, "NHWC", layout) for array in (x, y, dy, dx))
    options["layout"] = layout
    tolerance = 5e-5 if method == "bilinear" else 0
    assert_allclose(poolkit.crop_and_resize(x, *arguments, **options), y, 0, tolerance, strict=True)
    ours = poolkit.crop_and_resize_grad_image(x.shape, dy, *arguments, **options)
    assert_allclose(ours, dx, 5e-5, 2e-4, strict=True)
    if method == "bilinear":
        ours = poolkit.crop_and_resize_grad_boxes(x, dy, *arguments, **options)
        assert_allclose(ours, dboxes.numpy(), 0, 5e-5 * np.abs(dboxes).max(), strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32", "int64"])
@pytest.mark.parametrize("seed", range(3))
@METHODS
@LAYOUTS
def test_integer_images_give_float32(dtype, seed, method, layout):
    x, arguments = problem(seed)
    x = geometry.values(np.random.default_rng(seed), x.shape, dtype)
    y = stock(x, *arguments, method=method)
    dy = geometry.like(y, seed)
    dboxes = stock(x, *arguments, dy)[1].numpy()

    x, y, dy = (geometry.arranged(array, "NHWC", layout) for array in (x, y, dy))
    ours = poolkit.crop_and_resize(x, *arguments, layout=layout, method=method)
    tolerance = 2e-5 * np.iinfo(dtype).max if method == "bilinear" else 0
    assert_allclose(ours, y, 0, tolerance, strict=True)
    ours = poolkit.crop_and_resize_grad_boxes(x, dy, *arguments, layout=layout)
    assert_allclose(ours, dboxes, 0, 5e-5 * np.abs(dboxes).max(), strict=True)


@METHODS
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_samples_exactly_on_cells_and_halfway_between(method, size):
    """With these extents and eighths for corners, no coordinate is rounded."""
    random = np.random.default_rng(size)
    x = random.standard_normal((1, 5, 9, 2), np.float32)
    boxes = (random.integers(-2, 11, (200, 4)) / 8).astype(np.float32)
    arguments = (boxes, np.zeros(200, np.int32), [size, size])
    y = stock(x, *arguments, method=method)
    options = {"layout": "NHWC", "method": method}
    assert_allclose(poolkit.crop_and_resize(x, *arguments, **options), y, 0, 1e-6)
    dy = geometry.like(y, size)
    dx, dboxes = stock(x, *arguments, dy, method=method)
    ours = poolkit.crop_and_resize_grad_image(x.shape, dy, *arguments, **options)
    assert_allclose(ours, dx, 0, 1e-4)
    if method == "bilinear":
        ours = poolkit.crop_and_resize_grad_boxes(x, dy, *arguments, **options)
        assert_allclose(ours, dboxes, 0, 1e-4)


def test_no_boxes():
    x = np.ones((2, 4, 5, 3), np.float32)
    arguments = (np.zeros((0, 4), np.float32), np.zeros(0, np.int32), [7, 6])
    y = stock(x, *arguments)
    assert poolkit.crop_and_resize(x, *arguments, layout="NHWC").shape == y.shape == (0, 7, 6, 3)
    dx, dboxes = stock(x, *arguments, y)
    ours = poolkit.crop_and_resize_grad_image(x.shape, y, *arguments, layout="NHWC")
    assert_array_equal(ours, dx.numpy(), strict=True)
    ours = poolkit.crop_and_resize_grad_boxes(x, y, *arguments, layout="NHWC")
    assert_array_equal(ours, dboxes.numpy(), strict=True)


def test_both_refuse_a_box_of_no_image():
    arguments = (np.ones((1, 2, 2, 1), np.float32), np.float32([[0, 0, 1, 1]]), np.int32([1]))
    with pytest.raises(tf.errors.OutOfRangeError):
        stock(*arguments, [2, 2])
    with pytest.raises(poolkit.InvalidArgumentError, match="box_indices"):
        poolkit.crop_and_resize(*arguments, 2, layout="NHWC")


def test_difference_tensorflow_rounds_the_last_sample_off_the_image():
    x = np.ones((1, 8, 1, 1), np.float32)
    whole = (np.float32([[0, 0, 1, 1]]), np.int32([0]))
    sizes = [[rows, 1] for rows in range(2, 60)]
    assert any(stock(x, *whole, size)[0, -1] == 0 for size in sizes)
    for size in sizes:
        assert_allclose(poolkit.crop_and_resize(x, *whole, size, layout="NHWC"), 1, 1e-6)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_difference_tensorflow_gives_float32_for_every_float(dtype):
    x, arguments = problem(0)
    assert stock(x.astype(dtype), *arguments).dtype == np.float32
    assert poolkit.crop_and_resize(x.astype(dtype), *arguments, layout="NHWC").dtype == dtype


def test_difference_tensorflow_gives_nearest_the_bilinear_box_gradient():
    x, arguments = problem(0)
    dy = geometry.like(stock(x, *arguments), 0)
    assert_array_equal(stock(x, *arguments, dy, method="nearest")[1], stock(x, *arguments, dy)[1])
    ours = poolkit.crop_and_resize_grad_boxes(x, dy, *arguments, layout="NHWC", method="nearest")
    assert not ours.any()
