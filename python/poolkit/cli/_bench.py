"""Timing one problem."""

import statistics
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core
from .._plan import INPUTS
from ._arrays import numpy_dtype

_SECONDS = 0.3
_FEWEST_RUNS = 5


def _random(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    array = np.zeros(shape, dtype)
    if dtype.kind == "f" or dtype.name == "bfloat16":
        array[...] = np.random.default_rng(0).random(shape, np.float32)
    else:
        array.reshape(-1).view(np.uint8).fill(1)  # Untouched zeros would all be one page.
    return array


def time_plan(plan: poolkit.Plan, *inputs: NDArray[Any]) -> tuple[float, int]:
    """The median seconds of a run into a warm buffer, and the bytes that it reads and writes."""
    inputs = inputs or tuple(
        _random(plan.forward_shape if name == "dy" else plan.input_shape, numpy_dtype(plan.dtype))
        for name in INPUTS[plan.op]
    )
    out = plan(*inputs)
    samples: list[float] = []
    deadline = time.perf_counter() + _SECONDS
    while len(samples) < _FEWEST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        plan(*inputs, out=out)
        samples.append(time.perf_counter() - start)
    outputs = out if isinstance(out, tuple) else (out,)
    return statistics.median(samples), sum(array.nbytes for array in (*inputs, *outputs))


def describe_timing(seconds: float, size: int) -> str:
    threads = poolkit.get_num_threads()
    return (
        f"{seconds * 1e3:.3f} ms, {size / seconds / 1e9:.1f} GB/s "
        f"({_core.cpu_target()}, {threads} thread{'s' * (threads != 1)})"
    )
