"""Timing one problem."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

import poolkit

from .. import _core
from .._base import dlpack
from .._cuda.tensor import DEFAULT_STREAM
from ._samples import inputs_for
from ._transfer import uploaded

_SECONDS = 0.3
_MIN_RUNS = 5
# Queued together, so that the device works while the host makes the next call.
_CUDA_BATCH = 20


def _median_seconds(work: Callable[[], object]) -> float:
    samples: list[float] = []
    deadline = time.perf_counter() + _SECONDS
    while len(samples) < _MIN_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def time_plan(plan: poolkit.Plan, *inputs: NDArray[Any]) -> tuple[float, int]:
    """The median seconds of a run into a warm buffer, and the bytes of its inputs and outputs."""
    inputs = inputs or tuple(inputs_for(plan))
    out = plan(*inputs)
    seconds = _median_seconds(lambda: plan(*inputs, out=out))
    outputs = out if isinstance(out, tuple) else (out,)
    return seconds, sum(array.nbytes for array in (*inputs, *outputs))


def time_on_cuda(plan: poolkit.Plan, index: int) -> tuple[float, int]:
    """As `time_plan`, without the copies. Only the first run checks indices, since that waits."""
    inputs = [uploaded(plan.op, array, index) for array in inputs_for(plan)]
    out = plan(*inputs)

    def run_batch() -> None:
        for _ in range(_CUDA_BATCH):
            plan(*inputs, check=False, out=out)
        _core.synchronize(index, DEFAULT_STREAM)

    tensors = (*inputs, *(out if isinstance(out, tuple) else (out,)))
    size = sum(math.prod(tensor.shape) * dlpack.element_of(tensor.dtype)[1] for tensor in tensors)
    return _median_seconds(run_batch) / _CUDA_BATCH, size


def describe_timing(seconds: float, size: int, cuda: int | None = None) -> str:
    threads = poolkit.get_num_threads()
    place = f"{_core.cpu_target()}, {threads} thread{'s' * (threads != 1)}"
    return (
        f"{seconds * 1e3:.3f} ms, {size / seconds / 1e9:.1f} GB/s "
        f"({place if cuda is None else f'cuda:{cuda}'})"
    )
