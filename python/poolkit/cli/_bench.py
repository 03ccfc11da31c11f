"""Timing one problem."""

import statistics
import time
from typing import Any

from numpy.typing import NDArray

import poolkit

from .. import _core
from ._samples import inputs_for

_SECONDS = 0.3
_FEWEST_RUNS = 5


def time_plan(plan: poolkit.Plan, *inputs: NDArray[Any]) -> tuple[float, int]:
    """The median seconds of a run into a warm buffer, and the bytes of its inputs and outputs."""
    inputs = inputs or tuple(inputs_for(plan))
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
