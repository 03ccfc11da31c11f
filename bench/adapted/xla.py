"""JAX's programs, under `jit`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import poolkit.jax
from adapted import Program
from cases import Route
from peers import xla

version = xla.version
enable = poolkit.jax.enable

# Of the pictures, of each of three convolutions, and the classes.
_CHANNELS = (3, 16, 32, 64, 10)
_BATCH, _SIDE = 32, 64


def _logits(weights: list[Any], x: Any) -> Any:
    """Three blocks of convolution, ReLU and pooling, written as Flax writes them, and a head."""
    *filters, head = weights
    for kernel, averages in zip(filters, (False, False, True), strict=True):
        x = lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = jax.nn.relu(x)
        if averages:
            x = lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") / 4
        else:
            x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    return x.mean(axis=(1, 2)) @ head


def _gradients(weights: list[Any], x: Any) -> Any:
    """Those of the cross-entropy, as one vector, so that all of them are compared."""

    def loss(weights: list[Any]) -> Any:
        labels = jax.nn.one_hot(jnp.arange(len(x)) % _CHANNELS[-1], _CHANNELS[-1])
        return -(labels * jax.nn.log_softmax(_logits(weights, x))).sum() / len(x)

    return jnp.concatenate([gradient.ravel() for gradient in jax.grad(loss)(weights)])


def _network(function: Callable[[list[Any], Any], Any]) -> Route:
    random = np.random.default_rng(0)
    shapes = [*((3, 3, *_CHANNELS[i : i + 2]) for i in range(3)), _CHANNELS[-2:]]
    weights = [random.normal(0, np.prod(shape[:-1]) ** -0.5, shape) for shape in shapes]
    pictures = random.random((_BATCH, _SIDE, _SIDE, _CHANNELS[0]))
    arguments = jax.device_put((weights, pictures))
    compiled = jax.jit(function)
    return Route.allocating(lambda: compiled(*arguments).block_until_ready())


MODES = ("Jitted",)
PROGRAMS = {
    "Small network, inference": Program(lambda _: _network(_logits)),
    "Small network, training step": Program(lambda _: _network(_gradients)),
}
