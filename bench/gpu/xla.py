"""JAX's compiled `reduce_window` and transposes, on the case's own memory."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch

import workloads
from gpu.cases import Case, Route


def _in_bounds_counts(case: Case) -> Any:
    """The divisor of each window. XLA would take minutes to fold this constant."""
    counts = np.ones((), np.float32)
    if not any(case.padding):
        return counts * int(np.prod(case.window))
    extents = zip(case.spatial(case.shape), case.spatial(case.forward_shape), strict=True)
    for axis, (extent, outputs) in enumerate(extents):
        starts = np.arange(outputs) * case.strides[axis] - case.padding[axis]
        along_axis = np.minimum(starts + case.window[axis], extent) - np.maximum(starts, 0)
        counts = np.multiply.outer(counts, along_axis.astype(np.float32))
    return counts[..., None] if case.channels_last else counts


def _forward(case: Case) -> Callable[[Any], Any]:
    if case.rearranges:
        shape, order = case.permutation()
        output_shape = case.forward_shape
        return lambda x: x.reshape(shape).transpose(order).reshape(output_shape)

    window = workloads.xla_window(case.window, case.strides, case.padding, case.channels_last)
    if not case.averages:
        lowest = np.uint8(0) if case.dtype == torch.uint8 else -np.inf
        return lambda x: jax.lax.reduce_window(x, lowest, jax.lax.max, *window)
    counts = _in_bounds_counts(case)

    def average(x: Any) -> Any:
        sums = jax.lax.reduce_window(x.astype(np.float32), 0.0, jax.lax.add, *window)
        return (sums / counts).astype(x.dtype)

    return average


def routes(case: Case) -> list[Route]:
    if case.has_boxes or case.saves_indices or not case.window:
        return []
    # The cache would keep every case's program on the device.
    jax.clear_caches()
    forward = _forward(case)
    tensors = [case.x, case.dy] if case.backward else [case.x]
    arguments = [jax.numpy.from_dlpack(tensor) for tensor in tensors]
    compiled = jax.jit((lambda x, dy: jax.vjp(forward, x)[1](dy)[0]) if case.backward else forward)
    return [Route(lambda: compiled(*arguments), torch.from_dlpack, jax.block_until_ready)]
