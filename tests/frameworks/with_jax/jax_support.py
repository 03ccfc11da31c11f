"""What the tests with JAX share."""

import contextlib

import jax
import numpy as np
from jax import lax
from numpy.testing import assert_allclose

import poolkit

COMBINE = {"max": lax.max, "min": lax.min, "sum": lax.add}


def normal(shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def reduce_window(x, reducer, window, strides, padding="VALID", **dilations):
    dtype = np.dtype(x.dtype)
    lowest, highest = (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    start = np.array({"max": lowest, "min": highest, "sum": 0}[reducer], dtype)
    return lax.reduce_window(x, start, COMBINE[reducer], window, strides, padding, **dilations)


def stem(x):
    return reduce_window(x, "max", (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def run(function, *arguments):
    """Compiles and runs it. Gives NumPy results, and the ops that poolkit ran."""
    before = poolkit.stats()
    results = jax.device_get(jax.jit(function)(*arguments))
    return results, poolkit.stats() - before


@contextlib.contextmanager
def stock():
    """JAX as it comes, on the CPU."""
    poolkit.jax.disable()
    before = poolkit.stats()
    try:
        with jax.default_device(jax.devices("cpu")[0]):
            yield
    finally:
        poolkit.jax.enable(cuda=jax.default_backend() != "cpu")
    assert poolkit.stats() == before


def assert_close(results, expected, tolerance=0.0):
    """For trees of arrays. The tolerance is also relative to the largest magnitude in each."""
    for found, wanted in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        if not tolerance:
            assert np.array_equal(found, wanted, equal_nan=True), f"{found} is not {wanted}"
            continue
        values = [np.asarray(array, np.float64) for array in (found, wanted)]
        assert_allclose(*values, tolerance, tolerance * np.abs(values[1]).max(initial=0))


def compare_with_stock(function, *arguments, tolerance=0.0):
    """Asserts equal results, and gives the ops that poolkit ran."""
    with stock():
        expected, _ = run(function, *arguments)
    results, ran = run(function, *arguments)
    assert_close(results, expected, tolerance)
    return ran


def window_elements(shape, window, strides, padding, base_dilation, window_dilation):
    """The flat indices in each window, along a last axis. Padding and holes are -1."""
    dilated = [(extent - 1) * base + 1 for extent, base in zip(shape, base_dilation, strict=True)]
    indices = np.full(dilated, -1)
    indices[tuple(np.s_[::base] for base in base_dilation)].flat = np.arange(np.prod(shape))
    indices = np.pad(indices, np.maximum(padding, 0), constant_values=-1)
    indices = indices[tuple(np.s_[max(-low, 0) : min(high, 0) or None] for low, high in padding)]
    spans = (np.array(window) - 1) * window_dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(indices, spans)
    windows = windows[tuple(np.s_[::stride] for stride in (*strides, *window_dilation))]
    return windows.reshape(*windows.shape[: len(shape)], -1)


def derivatives_in_numpy(x, direction, reducer, **geometry):
    """What `derivatives` should give for a `reduce_window`, with zeros for its empty windows."""
    indices = window_elements(x.shape, **geometry)
    if reducer != "sum":
        keys = np.where(indices < 0, -np.inf, (x if reducer == "max" else -x).flat[indices])
        indices = np.take_along_axis(indices, keys.argmax(-1, keepdims=True), -1)

    def forward(array):
        return np.where(indices < 0, 0, array.flat[indices]).sum(-1).astype(x.dtype)

    def gradient(array):
        y = forward(array)
        dy = np.broadcast_to((2 * y * np.arange(y.size).reshape(y.shape))[..., None], indices.shape)
        dx = np.bincount(indices[indices >= 0], dy[indices >= 0], x.size)
        return dx.reshape(x.shape).astype(x.dtype)

    second = gradient(direction)
    return (forward(x), forward(direction)), (gradient(x), second), second


def derivatives(function, x, direction):
    """The value, a jvp, a gradient, and both kinds of second derivative."""

    def loss(x):
        y = function(x)
        return (y * y * np.arange(y.size, dtype=y.dtype).reshape(y.shape)).sum()

    gradient = jax.grad(loss)
    return (
        jax.jvp(function, (x,), (direction,)),
        jax.jvp(gradient, (x,), (direction,)),
        jax.grad(lambda x: (gradient(x) * direction).sum())(x),
    )
