"""Derivatives of dilated and cropped windows. Stock lacks some, so NumPy gives the right values."""

import functools

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import geometry
from jax_support import (
    assert_close,
    derivatives,
    derivatives_in_numpy,
    reduce_window,
    run,
    stock,
)

STEPS = np.arange(4, dtype=np.float32)


def pairs(x, reducer="max"):
    return reduce_window(x, reducer, (2,), (1,), window_dilation=(2,))


def gradient_of(function):
    return jax.grad(lambda x: function(x).sum())


def draw(seed, reducer):
    """A pool with zeros for its empty windows, its options, and a shape."""
    random = np.random.default_rng([seed, *reducer.encode()])
    rank = int(random.integers(1, 4))

    def per_axis(low, high):
        return random.integers(low, high, rank).tolist()

    options = {"reducer": reducer, "window": per_axis(1, 4), "strides": per_axis(1, 4)}
    options["window_dilation"] = per_axis(2, 4) if seed % 4 < 3 else per_axis(1, 2)
    options["base_dilation"] = per_axis(1, 4) if seed % 2 else per_axis(1, 2)
    lowest = -2 if seed % 4 else 0
    options["padding"] = list(zip(per_axis(lowest, 3), per_axis(lowest, 3), strict=True))

    def pool(x):
        y = reduce_window(x, **options)
        return jnp.where(jnp.isinf(y), 0, y)

    return pool, options, per_axis(11, 14)


def distinct(seed, shape):
    values = np.random.default_rng(seed).permutation(np.prod(shape))
    return values.reshape(shape).astype(np.float32)


class DilationChecks:
    def test_eager_gradients_until_poolkit_is_disabled(self):
        assert gradient_of(pairs)(STEPS).tolist() == [0, 0, 1, 1]
        assert gradient_of(lambda x: pairs(x, "min"))(STEPS).tolist() == [1, 1, 0, 0]
        assert run(gradient_of(pairs), STEPS)[1] == {"select_and_scatter": 1}
        traced = jax.make_jaxpr(gradient_of(pairs))(STEPS)
        with stock():
            with pytest.raises(NotImplementedError, match="with window dilation"):
                gradient_of(pairs)(STEPS)
            assert jax.extend.core.jaxpr_as_fun(traced)(STEPS)[0].tolist() == [0, 0, 1, 1]

    @pytest.mark.parametrize("reducer", ["max", "min", "sum"])
    @pytest.mark.parametrize("seed", geometry.seeds(4))
    def test_both_modes_to_second_order_under_vmap(self, seed, reducer):
        pool, options, shape = draw(seed, reducer)
        x, directions = distinct(0, [2, *shape]), distinct(1, [2, *shape])
        # The gradient's two operands are mapped together, or only one of them is.
        axes = [(0, 0), (None, 0), (0, None)][seed % 3]
        arguments = [
            a if axis == 0 else a[1] for a, axis in zip((x, directions), axes, strict=True)
        ]
        results, ran = run(jax.vmap(functools.partial(derivatives, pool), axes), *arguments)
        expected = derivatives_in_numpy(x[1], directions[1], **options)
        assert_close(jax.tree.map(lambda array: array[1], results), expected, 1e-6)
        assert ("select_and_scatter" in ran) == (reducer != "sum")

    @pytest.mark.parametrize("seed", geometry.seeds(4))
    def test_xla_alone_gives_the_same_gradient_among_ties(self, seed):
        pool, options, shape = draw(seed + 4, ("max", "min")[seed // 2 % 2])
        x = distinct(seed, [3, *shape]) % 3

        def gradient(x):
            return derivatives(pool, x, x)[1][0]

        expected = np.array([derivatives_in_numpy(one, one, **options)[1][0] for one in x])
        any_batch = jax.ShapeDtypeStruct((*export.symbolic_shape("n"), *shape), x.dtype)
        results, ran = run(export.export(jax.jit(jax.vmap(gradient)))(any_batch).call, x)
        assert not ran
        assert_close([results, run(jax.vmap(gradient), x)[0]], [expected, expected], 1e-6)

    @pytest.mark.parametrize("dilation", [1, 2])
    def test_an_exported_gradient_whose_padding_is_symbolic(self, dilation):
        def pool(x):
            return reduce_window(x, "max", (3,), (2,), "SAME", window_dilation=(dilation,))

        any_length = jax.ShapeDtypeStruct(export.symbolic_shape("n"), np.float32)
        exported = export.export(jax.jit(gradient_of(pool)))(any_length)
        x = distinct(0, [8])
        assert_close(run(exported.call, x)[0], run(gradient_of(pool), x)[0])

    @pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e5m2, jnp.float8_e4m3fn])
    def test_padding_never_wins_in_a_narrow_type(self, dtype):
        """XLA has the float8 types, one of which has no infinity."""
        lowest = jnp.finfo(dtype).min if dtype == jnp.float8_e4m3fn else np.array(-np.inf, dtype)

        def pool(x):
            return lax.reduce_window(x, lowest, lax.max, (2,), (1,), [(1, 1)], None, (2,))

        def gradient(x):
            return jax.vjp(pool, x)[1](np.ones(4, dtype))[0]

        result, _ = run(gradient, np.array([-4, -3, -2, -1], dtype))
        assert_close(result, np.array([0, 1, 2, 1], dtype))

    def test_windows_without_elements_have_no_gradient(self):
        pool = functools.partial(reduce_window, strides=(1,), window_dilation=(3,))

        def program(x, reducer):
            too_wide = pool(x, reducer, (4,), base_dilation=(2,))
            cropped_away = pool(x, reducer, (2,), padding=[(-40, 45)])
            only_padding = pool(x[:0], reducer, (2,), padding=[(3, 3)])
            return jnp.concatenate([too_wide, cropped_away, only_padding])

        for reducer in ("max", "min", "sum"):
            result, _ = run(gradient_of(functools.partial(program, reducer=reducer)), STEPS)
            assert result.tolist() == [0, 0, 0, 0]
