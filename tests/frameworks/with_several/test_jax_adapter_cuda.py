"""The JAX adapter on a CUDA device: the CPU's checks, and what streams add to them."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import poolkit
from jax_dilation_checks import DilationChecks
from jax_function_checks import FunctionChecks
from jax_support import assert_close, compare_with_stock, normal, reduce_window, run, stem, stock
from jax_window_checks import WindowChecks

pytestmark = pytest.mark.skipif(poolkit.devices() == ["cpu"], reason="poolkit has no CUDA device")


@pytest.fixture(autouse=True)
def device(poolkit_takes_every_pool):
    """The last one, so that a machine with several shows that poolkit follows XLA's choice."""
    try:
        last = jax.devices("cuda")[-1]
    except RuntimeError:
        pytest.skip("JAX has no CUDA device")
    poolkit.jax.enable(cuda=True)
    with jax.default_device(last):
        yield last


class TestWindows(WindowChecks):
    pass


class TestDilations(DilationChecks):
    pass


class TestFunctions(FunctionChecks):
    pass


def test_the_result_is_on_the_device_and_cuda_is_left_to_xla_by_default(device):
    x = normal((2, 8, 8, 4))
    assert jax.jit(stem)(x).devices() == {device}
    expected, ran = run(stem, x)
    assert ran == {"reduce_window": 1}
    poolkit.jax.enable()
    y, ran = run(stem, x)
    assert not ran
    assert_close(y, expected)
    assert run(stem, jax.device_put(x, jax.devices("cpu")[0]))[1] == {"reduce_window": 1}


def test_calls_keep_their_place_among_xlas_kernels_and_command_buffers():
    """Each step reads what XLA has only queued. The wide window and the gradient take scratch."""

    def step(_, x):
        y, pull = jax.vjp(lambda x: reduce_window(x, "max", (1, 5, 5), (1, 1, 1), "SAME"), x)
        wide = reduce_window(jnp.flip(y, 1), "sum", (1, 1, 129), (1, 1, 1), "SAME")
        # Whole numbers, so that every order of adding gives the same.
        return (jnp.roll(wide, 1, 2) + pull(x)[0] + x) % 61

    x = abs(normal((4, 256, 512)) * 20).round()
    ran = compare_with_stock(lambda x: lax.fori_loop(0, 6, step, x), x)
    assert ran == {"reduce_window": 12, "select_and_scatter": 6}


def test_runs_that_are_queued_from_several_threads(device):
    gradient = jax.jit(jax.grad(lambda x: (stem(x) ** 2).sum()))
    arrays = [normal((4, 64, 64, 32), seed) for seed in range(8)]
    with stock():
        expected = jax.device_get([gradient(x) for x in arrays])
    before = poolkit.stats()
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda x: gradient(jax.device_put(x, device)), arrays))
    assert_close(jax.device_get(results), expected, 1e-6)
    assert poolkit.stats() - before == {"reduce_window": 8, "select_and_scatter": 8}
