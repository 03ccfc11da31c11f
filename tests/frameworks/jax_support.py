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
        poolkit.jax.enable()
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
