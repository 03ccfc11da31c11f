"""JAX's compiled `reduce_window` and transposes, on arrays that it holds already."""

from typing import Any

import jax
import numpy as np

import workloads
from cases import Route
from layer_cases import LayerCase

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)


def version() -> str:
    return str(jax.__version__)


def _forward(case: LayerCase) -> Any:
    if case.block:
        shape, order = case.permutation()
        return lambda x: x.reshape(shape).transpose(order).reshape(case.out.shape)

    if case.is_global_average:
        return lambda x: x.mean(case.spatial_axes, keepdims=True)

    window = workloads.xla_window(case.window, case.strides, case.padding, case.channels_last)
    if not case.averages:
        lowest = np.uint8(0) if case.dtype == np.uint8 else -np.inf
        return lambda x: jax.lax.reduce_window(x, lowest, jax.lax.max, *window)
    extents = workloads.per_tensor_axis(case.spatial(case.x.shape), 1, case.channels_last)
    plane = np.ones(extents, np.float32)
    counts = np.asarray(jax.lax.reduce_window(plane, 0.0, jax.lax.add, *window))
    return lambda x: jax.lax.reduce_window(x, 0.0, jax.lax.add, *window) / counts


def routes(case: LayerCase) -> list[Route]:
    if not case.window:
        return []
    forward = _forward(case)
    arguments = [jax.device_put(case.x)]
    if case.backward:
        arguments.append(jax.device_put(case.dy))
    compiled = jax.jit((lambda x, dy: jax.vjp(forward, x)[1](dy)[0]) if case.backward else forward)
    return [Route.allocating(lambda: compiled(*arguments).block_until_ready())]
