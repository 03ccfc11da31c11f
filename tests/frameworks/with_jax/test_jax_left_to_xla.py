"""Which of JAX's pools go to poolkit, and which XLA does better itself."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import poolkit.jax
from jax_support import assert_close, compare_with_stock, normal, reduce_window, run

LARGE, TINY = (2, 32, 32, 32), (1, 8, 8, 4)


@pytest.fixture(scope="module", autouse=True)
def enabled():
    poolkit.jax.enable()
    yield
    poolkit.jax.disable()


def pool(reducer, window, stride):
    options = {"window": (1, window, window, 1), "strides": (1, stride, stride, 1)}
    return functools.partial(reduce_window, reducer=reducer, **options)


def calls(function, shape, dtype=np.float32):
    """The op of each custom call."""
    text = jax.jit(function).lower(jax.ShapeDtypeStruct(shape, dtype)).as_text()
    return [rest.split()[0] for rest in text.split('problem = "')[1:]]


def with_gradient(function):
    return jax.grad(lambda x: (function(x) ** 2).sum())


@pytest.mark.parametrize(
    ("function", "shape", "expected"),
    [
        (pool("max", 3, 2), LARGE, ["reduce_window"]),
        (pool("sum", 7, 1), (1, 48, 48, 1), ["reduce_window"]),
        (pool("max", 3, 1), TINY, []),
        (pool("max", 2, 2), LARGE, []),
        (pool("sum", 2, 3), LARGE, []),
        (pool("sum", 32, 1), LARGE, []),
        (with_gradient(pool("max", 2, 2)), LARGE, ["select_and_scatter"]),
        (with_gradient(pool("sum", 2, 2)), LARGE, ["avg_pool_grad"]),
        (with_gradient(pool("sum", 32, 1)), LARGE, []),
        (with_gradient(pool("max", 3, 2)), TINY, []),
        (with_gradient(pool("sum", 2, 2)), (1, 32, 32, 16), []),
        (lambda x: jax.jvp(pool("max", 3, 2), (x,), (x,)), TINY, []),
        (jax.vmap(pool("max", 3, 1)), (64, *TINY), ["reduce_window"]),
    ],
)
def test_the_rule(function, shape, expected):
    assert calls(function, shape) == expected


def test_sums_of_half_floats_are_not_left_to_be_fused():
    assert calls(pool("sum", 2, 2), LARGE, jnp.bfloat16) == ["reduce_window"]
    assert calls(pool("max", 2, 2), LARGE, jnp.bfloat16) == []


def test_an_eager_pool_has_nothing_to_be_fused_with():
    x, before = normal(LARGE), poolkit.stats()
    y = np.asarray(pool("max", 2, 2)(x))
    assert poolkit.stats() - before == {"reduce_window": 1}
    assert_close(y, poolkit.max_pool(x, 2, layout="NHWC"))


def test_gradients_that_are_left_to_xla_have_stocks_values():
    def program(x):
        return [with_gradient(pool("sum", *sizes))(x) for sizes in ((2, 2), (3, 2), (8, 1))]

    assert not compare_with_stock(program, normal(TINY), tolerance=1e-6)


def test_what_would_abort_xla_is_never_left_to_it():
    def program(scalar, halves):
        geometry = {"window_dimensions": (), "window_strides": (), "padding": ()}
        scattered = jax.lax.select_and_scatter_add_p.bind(
            2 * scalar, scalar, select_prim=jax.lax.ge_p, **geometry
        )
        return scattered, reduce_window(halves, "max", (1,), (1,), [(-1, -1)])

    results, _ = run(program, np.float32(3), np.float16([1, 2, 3, 4]))
    assert_close(results, (np.float32(6), np.float16([2, 3])))
