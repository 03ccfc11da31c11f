"""Every kernel against stock on seeded random cases. Stock gets them channels-last."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import geometry
from tensorflow_stock import on_stock, runs

ops = tf.raw_ops
FLOATS = ["float32", "float16", "bfloat16", "float64"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16"]
TOLERANCES = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 1e-5, "float64": 1e-5}
LAYOUTS = pytest.mark.parametrize("first", [False, True], ids=["last", "first"])


def cases(function, dtypes, count, stock_dtype=lambda dtype: dtype):
    """Parameters `seed`, `dtype` and `stock`, which gives what `function` gave on stock."""
    found = [(seed, dtypes[seed % len(dtypes)]) for seed in geometry.seeds(count)]
    return pytest.mark.parametrize(
        ("seed", "dtype", "stock"),
        [
            pytest.param(*case, on_stock(function, case[0], stock_dtype(case[1])), id=str(case))
            for case in found
        ],
    )


def assert_same(results, expected):
    for result, other in zip(results, expected, strict=True):
        assert_array_equal(result, other, strict=True)


def assert_close(results, expected, dtype):
    for result, other in zip(results, expected, strict=True):
        assert (result.dtype.name, result.shape) == (dtype, other.shape)
        assert_allclose(result.astype(float), other, TOLERANCES[dtype], 1e-6)


class Pool:
    """A random problem. No plane has ties, and every dtype holds its values and their gradients."""

    def __init__(self, seed, dtype, rank, first=False):
        self.random = random = np.random.default_rng(seed)
        self.dtype, self.first = dtype, first
        window = random.integers(1, 4, rank)
        # Stock shifts a 3-D window whose stride is longer still.
        strides = random.integers(1, window + (2 if rank == 3 else 4))
        extents = random.integers(window, 12 if rank == 2 else 6)
        batch, channels = random.integers(1, 4), random.choice([1, 3, 20])
        order = random.random((batch, extents.prod(), channels)).argsort(axis=1)
        self.x = self.tensor(order.reshape(batch, *extents, channels))
        self.margins = random.integers(0, window, (2, rank)).T.tolist()
        self.window = {
            "ksize": self.per_axis(window.tolist(), 1),
            "strides": self.per_axis(strides.tolist(), 1),
            "padding": random.choice(["SAME", "VALID"]),
        }
        spatial = geometry.SPATIAL[rank]
        self.options = {**self.window, "data_format": f"NC{spatial}" if first else f"N{spatial}C"}

    def per_axis(self, spatial, other):
        return [other, other, *spatial] if self.first else [other, *spatial, other]

    def tensor(self, array):
        array = array.astype(tf.as_dtype(self.dtype).as_numpy_dtype)
        return tf.constant(np.moveaxis(array, -1, 1) if self.first else array)

    def arrays(self, *tensors):
        return [np.moveaxis(t.numpy(), 1, -1) if self.first else t.numpy() for t in tensors]

    def like(self, tensor):
        return self.tensor(self.random.integers(0, 5, self.arrays(tensor)[0].shape))

    def maxima(self, forward, gradient, second_gradient):
        y = forward(input=self.x, **self.options)
        arguments = {"orig_input": self.x, "orig_output": y, **self.options}
        dx = gradient(grad=self.like(y), **arguments)
        return self.arrays(y, dx, second_gradient(grad=self.like(dx), **arguments))


def maxima(seed, dtype, first=False):
    pool = Pool(seed, dtype, 2, first)
    return pool.maxima(ops.MaxPool, ops.MaxPoolGrad, ops.MaxPoolGradGrad) + pool.maxima(
        ops.MaxPoolV2, ops.MaxPoolGradV2, ops.MaxPoolGradGradV2
    )


@cases(maxima, FLOATS + INTEGERS, 40)
@LAYOUTS
def test_maxima(seed, dtype, stock, first):
    with runs(max_pool=2, max_pool_grad=2, max_pool_grad_grad=2):
        assert_same(maxima(seed, dtype, first), stock())


def volume_maxima(seed, dtype, first=False):
    pool = Pool(seed, dtype, 3, first)
    return pool.maxima(ops.MaxPool3D, ops.MaxPool3DGrad, ops.MaxPool3DGradGrad)


@cases(volume_maxima, FLOATS[:3], 24, lambda _: "float32")
@LAYOUTS
def test_maxima_of_volumes(seed, dtype, stock, first):
    with runs("max_pool", "max_pool_grad", "max_pool_grad_grad"):
        assert_same(volume_maxima(seed, dtype, first), [array.astype(dtype) for array in stock()])


def padded_maxima(seed, dtype, first=False):
    pool = Pool(seed, dtype, 2, first)
    margins = np.ravel(pool.per_axis(pool.margins, [0, 0])).tolist()
    options = {**pool.options, "padding": "EXPLICIT", "explicit_paddings": margins}
    y = ops.MaxPool(input=pool.x, **options)
    dx = ops.MaxPoolGrad(orig_input=pool.x, orig_output=y, grad=pool.like(y), **options)
    return pool.arrays(y, dx)


@cases(padded_maxima, FLOATS + INTEGERS, 20)
@LAYOUTS
def test_explicit_padding(seed, dtype, stock, first):
    with runs("max_pool", "max_pool_grad"):
        assert_same(padded_maxima(seed, dtype, first), stock())


def maxima_with_channel_strides(seed, dtype, first=False):
    """Stock ignores the strides of the axes that it does not pool."""
    pool = Pool(seed, dtype, 2, first)
    axis = 1 if first else 3
    group = int(pool.random.choice([n for n in range(1, 21) if pool.x.shape[axis] % n == 0]))
    if group > 1:
        pool.options["ksize"] = [group if i == axis else 1 for i in range(4)]
    pool.options["strides"][axis] = max(group, 2)
    return pool.arrays(*(op(input=pool.x, **pool.options) for op in (ops.MaxPool, ops.MaxPoolV2)))


@cases(maxima_with_channel_strides, FLOATS + INTEGERS, 20)
@LAYOUTS
def test_maxima_across_channels(seed, dtype, stock, first):
    with runs(max_pool=2):
        assert_same(maxima_with_channel_strides(seed, dtype, first), stock())


def averages(seed, dtype, first=False):
    results = []
    for rank, forward, name, gradient in (
        (2, ops.AvgPool, "value", ops.AvgPoolGrad),
        (3, ops.AvgPool3D, "input", ops.AvgPool3DGrad),
    ):
        pool = Pool(seed, dtype, rank, first)
        y = forward(**{name: pool.x}, **pool.options)
        dx = gradient(orig_input_shape=pool.x.shape, grad=pool.like(y), **pool.options)
        results += pool.arrays(y, dx)
    return results


# Stock adds half floats in their own precision, and lacks most of them in three dimensions.
@cases(averages, FLOATS, 32, lambda _: "float32")
@LAYOUTS
def test_averages(seed, dtype, stock, first):
    with runs(avg_pool=2, avg_pool_grad=2):
        assert_close(averages(seed, dtype, first), stock(), dtype)


def includes_batch(seed):
    return seed % 5 < 2


def argmax(seed, dtype, index_type="int64", second_gradient=False):
    pool = Pool(seed, dtype, 2)
    options = {**pool.window, "include_batch_in_index": includes_batch(seed)}
    y, indices = ops.MaxPoolWithArgmax(input=pool.x, Targmax=index_type, **options)
    options |= {"input": pool.x, "argmax": indices}
    dx = ops.MaxPoolGradWithArgmax(grad=pool.like(y), **options)
    ddx = pool.like(dx)
    if second_gradient:
        ddy = ops.MaxPoolGradGradWithArgmax(grad=ddx, **options)
    else:  # Stock has that op only on GPUs.
        ddy = ops.MaxPoolGradGrad(orig_input=pool.x, orig_output=y, grad=ddx, **pool.window)
    return pool.arrays(y, dx, ddy, indices)


@cases(argmax, [*FLOATS, *INTEGERS, "uint32", "uint64"], 36)
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_argmax(seed, dtype, stock, index_type):
    *expected, indices = stock()
    with runs("max_pool", "max_pool_grad", gather=1 if includes_batch(seed) else len(indices)):
        results = argmax(seed, dtype, index_type, second_gradient=True)
    assert_same(results, [*expected, indices.astype(index_type)])


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("shape", [(3, 90, 70, 24), (0, 4, 4, 2), (2, 0, 4, 2), (2, 4, 4, 0)])
def test_an_argmax_may_name_any_element(shape, batched):
    random = np.random.default_rng(0)
    pooled = (shape[0], shape[1] // 2, shape[2] // 2, shape[3])
    size = np.prod(shape[0 if batched else 1 :])
    indices = random.integers(0, max(size, 1), pooled)
    flat = indices if batched else indices + np.arange(shape[0]).reshape(-1, 1, 1, 1) * size
    x, dy = (random.integers(0, 9, extents).astype(np.float32) for extents in (shape, pooled))
    window = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    arguments = {"input": x, "argmax": indices, "include_batch_in_index": batched, **window}
    expected = np.bincount(flat.ravel(), dy.ravel(), x.size).reshape(shape)
    assert_array_equal(ops.MaxPoolGradWithArgmax(grad=dy, **arguments), expected)
    assert_array_equal(ops.MaxPoolGradGradWithArgmax(grad=x, **arguments), x.ravel()[flat])


def rearranged(seed, dtype, layout="NHWC"):
    random = np.random.default_rng(seed)
    block = int(random.integers(2, 5))
    shape = [*random.integers(1, 6, 3), 4 * random.integers(1, 4) * block**2]
    x = geometry.values(random, shape, tf.as_dtype(dtype).as_numpy_dtype)

    def apply(op, array):
        if layout == "NHWC":
            return op(array, block).numpy()
        if layout == "NCHW":
            return np.moveaxis(op(np.moveaxis(array, 3, 1), block, layout).numpy(), 1, 3)
        vectors = np.moveaxis(array.reshape(*array.shape[:3], -1, 4), 3, 1)
        result = np.moveaxis(op(vectors, block, layout).numpy(), 1, 3)
        return result.reshape(*result.shape[:3], -1)

    y = apply(tf.nn.depth_to_space, x)
    return y, apply(tf.nn.space_to_depth, y[:, ::-1])


@cases(rearranged, [*FLOATS, *INTEGERS, "uint32", "uint64", "bool", "complex64", "complex128"], 15)
@pytest.mark.parametrize("layout", ["NHWC", "NCHW", "NCHW_VECT_C"])
def test_rearrangements(seed, dtype, stock, layout):
    with runs("depth_to_space", "space_to_depth"):
        assert_same(rearranged(seed, dtype, layout), stock())


def test_quantized_bytes_are_rearranged_and_strings_stay_with_stock():
    quantized = tf.bitcast(tf.constant([[[[1, -2, 3, -4]]]], tf.int8), tf.qint8)
    with runs("depth_to_space", "space_to_depth"):
        y = tf.nn.depth_to_space(quantized, 2)
        assert tf.nn.space_to_depth(y, 2).dtype == tf.qint8
    assert tf.bitcast(y, tf.int8).numpy().tolist() == [[[[1], [-2]], [[3], [-4]]]]
    with runs():
        y = tf.nn.depth_to_space([[[["a", "b", "c", "d"]]]], 2)
    assert y.numpy().tolist() == [[[[b"a"], [b"b"]], [[b"c"], [b"d"]]]]


def crops(seed, dtype):
    random = np.random.default_rng(seed)
    x = geometry.arranged(np.abs(geometry.images(random)) * 20, "NCHW", "NHWC").astype(dtype)
    boxes, images = geometry.boxes(random, len(x))
    where = {"boxes": boxes, "box_ind": images.astype(np.int32)}
    method = random.choice(["bilinear", "nearest"])
    size = random.integers(1, 12, 2)
    y = ops.CropAndResize(image=x, crop_size=size, method=method, extrapolation_value=-2.5, **where)
    dy = geometry.like(y, seed)
    results = [y, ops.CropAndResizeGradBoxes(grads=dy, image=x, **where)]
    gradient_type = "float64" if dtype == "float64" else "float32"
    dx = ops.CropAndResizeGradImage(
        grads=dy, image_size=x.shape, T=gradient_type, method=method, **where
    )
    return [result.numpy() for result in (*results, dx)]


@cases(crops, ["float32", "float64", *INTEGERS], 32)
def test_crops(seed, dtype, stock):
    with runs("crop_and_resize", "crop_and_resize_grad_image", "crop_and_resize_grad_boxes"):
        results = crops(seed, dtype)
    for result, expected in zip(results, stock(), strict=True):
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        # Stock works out coordinates in float32.
        assert_allclose(result, expected, 0, 1e-4 * np.abs(expected).max())


def test_float16_crops_stay_with_stock():
    image = tf.reshape(tf.constant([0, 1, 1, 1], tf.float16), [1, 2, 2, 1])
    boxes = tf.constant([[0, 0, 0, 0.2]])
    with runs():
        with tf.GradientTape() as tape:
            tape.watch([image, boxes])
            y = tf.image.crop_and_resize(image, boxes, [0], [1, 1])
        tape.gradient(y, [image, boxes])
    assert_allclose(y, 0.1, 1e-6)
