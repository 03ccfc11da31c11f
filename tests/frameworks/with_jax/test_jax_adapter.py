"""The JAX adapter on the CPU."""

import jax
import pytest

import poolkit.jax
from jax_dilation_checks import DilationChecks
from jax_edge_checks import EdgeChecks
from jax_function_checks import FunctionChecks
from jax_sharding_checks import ShardingChecks
from jax_window_checks import WindowChecks

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture(scope="module", autouse=True)
def disabled_afterwards():
    """The other files of this folder compare poolkit with stock JAX."""
    yield
    poolkit.jax.disable()


@pytest.fixture(autouse=True)
def enabled(poolkit_takes_every_pool):
    poolkit.jax.enable()


class TestWindows(WindowChecks):
    pass


class TestDilations(DilationChecks):
    pass


class TestFunctions(FunctionChecks):
    pass


class TestSharding(ShardingChecks):
    pass


class TestEdges(EdgeChecks):
    pass
