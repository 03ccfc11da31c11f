"""Programs with `lax.reduce_window`, enabled against stock, on JAX's default device."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import geometry
import poolkit
from jax_support import (
    assert_close,
    compare_with_stock,
    derivatives,
    normal,
    reduce_window,
    run,
    stem,
    stock,
)

DTYPES = ["float32", "float64", "float16", "bfloat16", "bool"]
DTYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]


def draw_windows(random, max_rank):
    """A shape, and windows on up to three of its axes, wherever they stand."""
    rank = int(random.integers(1, max_rank + 1))
    active = random.permutation(rank) < random.integers(1, 4)

    def draw(low, high, elsewhere):
        return np.where(active, random.integers(low, high, rank), elsewhere).tolist()

    shape = draw(5, 12, random.integers(1, 4, rank))
    padding = list(zip(draw(0, 2, 0), draw(0, 2, 0), strict=True))
    return shape, {"window": draw(2, 5, 1), "strides": draw(1, 4, 1), "padding": padding}, draw


class WindowChecks:
    @pytest.mark.parametrize("seed", geometry.seeds(2))
    def test_values_of_every_dtype(self, seed):
        random = np.random.default_rng(seed)
        functions, arrays = [], []
        for number, dtype in enumerate(DTYPES):
            shape, options, draw = draw_windows(random, 7)
            reducer = ("max", "min", "sum")[(seed + number) % (2 if dtype == "bool" else 3)]
            options["window_dilation"] = draw(1, 3, 1)
            if number % 2 == seed % 2:
                options["base_dilation"] = draw(1, 3, 1)
                options["padding"] = list(zip(draw(-2, 4, 0), draw(-2, 4, 0), strict=True))
            functions.append(functools.partial(reduce_window, reducer=reducer, **options))
            arrays.append(geometry.values(random, shape, jnp.dtype(dtype)))

        def program(*arrays):
            return [function(x) for function, x in zip(functions, arrays, strict=True)]

        with jax.enable_x64():
            assert compare_with_stock(program, *arrays)["reduce_window"] >= len(DTYPES) - 3

    @pytest.mark.parametrize("reducer", ["max", "min", "sum"])
    @pytest.mark.parametrize("seed", geometry.seeds(2))
    def test_derivatives(self, seed, reducer):
        random = np.random.default_rng([seed, *reducer.encode()])
        shape, options, draw = draw_windows(random, 5)
        if reducer == "sum":  # Stock has no gradient of a dilated maximum to compare with.
            options |= {"window_dilation": draw(1, 3, 1), "padding": "SAME"}
        function = functools.partial(reduce_window, reducer=reducer, **options)
        program = functools.partial(derivatives, function)
        ran = compare_with_stock(program, normal(shape, 0), normal(shape, 1), tolerance=1e-5)
        backward = set() if reducer == "sum" else {"select_and_scatter", "max_pool_grad_grad"}
        assert ran.keys() >= {"reduce_window", *backward}

    @pytest.mark.parametrize("reducer", ["max", "min"])
    def test_difference_both_modes_agree_on_ties(self, reducer):
        """Stock gives the gradient to the first of them too, but may take another's tangent."""
        padding = [(0, 0), (1, 0), (0, 0), (0, 1)]
        options = {"window": (1, 2, 4, 2), "strides": (1, 2, 2, 1), "padding": padding}
        pool = functools.partial(reduce_window, reducer=reducer, **options)
        random = np.random.default_rng(0)
        x, direction = random.integers(-3, 4, (2, 3, 7, 8, 10)).astype(np.float32)
        gradient = jax.grad(lambda x: pool(x).sum())
        assert compare_with_stock(gradient, x) == {"select_and_scatter": 1}
        tangent, _ = run(lambda x, direction: jax.jvp(pool, (x,), (direction,))[1], x, direction)
        assert tangent.sum() == (run(gradient, x)[0] * direction).sum()

    def test_gradients_of_sums(self):
        """With gaps, leftover elements, cropping, padding beyond the window, and both dilations."""
        cases = [
            ((2,), (2,), [(0, 0)], {}),
            ((2,), (5,), [(1, 0)], {}),
            ((3,), (2,), [(4, 5)], {}),
            ((3,), (2,), [(-2, -1)], {}),
            ((3,), (3,), [(2, 1)], {"window_dilation": (2,)}),
            ((3,), (2,), [(1, 1)], {"base_dilation": (2,)}),
            ((11,), (1,), [(0, 0)], {}),
            ((12,), (1,), [(0, 0)], {}),
        ]

        def gradient(x, window, strides, padding, dilations):
            def total(x):
                return (reduce_window(x, "sum", window, strides, padding, **dilations) ** 2).sum()

            return jax.grad(total)(x)

        x = np.arange(11, dtype=np.float32)
        ran = compare_with_stock(lambda x: [gradient(x, *case) for case in cases], x)
        assert ran.keys() == {"reduce_window", "avg_pool_grad"}

    def test_vmap_beyond_the_ranks_that_poolkit_has(self):
        def pool(x):
            return reduce_window(x, "max", (1, 2, 2, 2, 1), (1, 2, 1, 2, 1))

        function = jax.vmap(pool, 4, 4)
        for _ in range(3):
            function = jax.vmap(function)
        x = normal((2, 1, 2, 2, 4, 3, 4, 3, 2))
        ran = compare_with_stock(functools.partial(derivatives, function), x, -x, tolerance=1e-5)
        assert ran.keys() >= {"reduce_window", "select_and_scatter"}
        ran = compare_with_stock(lambda x: jax.jvp(jax.vmap(pool), (x,), (-x,)), x[0, 0, 0])
        assert ran.keys() == {"reduce_window", "max_pool_grad_grad"}

    def test_loops_branches_and_rematerialization(self):
        def step(x, _):
            y = reduce_window(x, "max", (1, 3, 3, 1), (1, 1, 1, 1), "SAME")
            return lax.cond(y.sum() > 0, lambda: y - x / 2, lambda: x), stem(x).sum()

        def loss(x):
            x, sums = lax.scan(jax.checkpoint(step), x, length=3)
            return (x * x).sum() + sums.sum()

        ran = compare_with_stock(jax.value_and_grad(loss), normal((2, 9, 8, 5)), tolerance=1e-5)
        assert ran["select_and_scatter"] == 6

    def test_empty_tensors(self):
        def program(no_samples, no_rows, short):
            padded = reduce_window(no_rows, "max", (2, 2), (1, 1), [(1, 1), (0, 0)])
            gradients = [jax.grad(lambda x: stem(x).sum())(no_samples)]
            for reducer in ("max", "sum"):
                pool = functools.partial(reduce_window, reducer=reducer, window=(5,), strides=(1,))
                gradients.append(jax.grad(lambda x, pool=pool: pool(x).sum())(short))
            return stem(no_samples), padded, gradients

        results, _ = run(program, normal((0, 4, 4, 3)), normal((0, 3)), normal(4))
        zeros = functools.partial(np.zeros, dtype=np.float32)
        gradients = [zeros((0, 4, 4, 3)), zeros(4), zeros(4)]
        assert_close(results, (zeros((0, 2, 2, 3)), zeros((1, 2)) - np.inf, gradients))

    def test_eager_calls(self):
        x = normal((2, 6, 6, 3))
        before = poolkit.stats()
        y = np.asarray(stem(x))
        assert poolkit.stats() - before == {"reduce_window": 1}
        assert_close(y, poolkit.max_pool(x, 3, 2, "same", layout="NHWC"))

    def test_difference_the_first_nan_gets_the_gradient(self):
        def program(x):
            def pool(x):
                return reduce_window(x, "max", (3,), (1,))

            return jax.grad(lambda x: pool(x).sum())(x), jax.jvp(pool, (x,), (jnp.arange(3.0),))[1]

        x = np.float32([np.nan, 1, 2])
        with stock():
            assert [array.tolist() for array in run(program, x)[0]] == [[0, 0, 1], [2]]
        assert [array.tolist() for array in run(program, x)[0]] == [[1, 0, 0], [0]]

    def test_difference_padding_never_takes_the_gradient(self):
        gradient = jax.grad(lambda x: reduce_window(x, "max", (2,), (1,), [(1, 0)]).sum())
        x = np.float32([-np.inf, -np.inf, 1])
        with stock():
            assert run(gradient, x)[0].tolist() == [1, 0, 1]
        assert run(gradient, x)[0].tolist() == [2, 0, 1]

    def test_difference_half_sums_are_rounded_once(self):
        total = functools.partial(reduce_window, reducer="sum", window=(3,), strides=(1,))
        assert run(total, np.array([256, 1, 1], jnp.bfloat16))[0].tolist() == [258]

    def test_difference_time_follows_the_in_bounds_elements(self):
        x = np.float32([1, 4, 3, 2])
        y, _ = run(lambda x: reduce_window(x, "max", (2**31 - 1,), (1,), "SAME"), x)
        assert y.tolist() == [4, 4, 4, 4]
