"""Which pools are faster on poolkit than in Inductor's fused loops.

Inductor visits every tap of every window, but saves a call and may save a pass over memory. The
times are rough nanoseconds on one AVX2 core, and lean towards Inductor.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .pools import Pool

_CALL = 50_000
# For each element of the input, which has to be written to memory first.
_POOLKIT = 0.6
_LANES = 8
# Inductor loops over a larger window, and has then no vectors along rows.
_MAX_UNROLLED_TAPS = 25


def _example(extents: Sequence[Any]) -> list[int]:
    """The values that symbols have in the call that is being compiled. This adds no guard."""
    return [extent if isinstance(extent, int) else extent.node.hint for extent in extents]


def _windows(pool: Pool) -> tuple[Sequence[int], Sequence[float], bool]:
    """The window, the strides, and whether taps need a check of their bounds."""
    if not pool.bins:
        window, strides, padding = (pool.options[n] for n in ("window", "strides", "padding"))
        return window, strides, any(padding)
    axes = zip(_example(pool.x.shape[-len(pool.bins) :]), _example(pool.bins), strict=True)
    steps = [extent / count for extent, count in axes]
    window = [math.ceil(step) + (not step.is_integer()) for step in steps]
    return window, steps, window != steps


def _innermost_channels(pool: Pool, follows_convolution: bool) -> int:
    """How many channels lie next to one another. Inductor's convolutions write channels-last."""
    axis = pool.options["layout"].index("C")
    is_last = _example(pool.x.stride())[axis] == 1 or (follows_convolution and pool.x.dim() == 4)
    return _example(pool.x.shape)[axis] if is_last else 1


def _inductor_time(pool: Pool, finds_indices: bool, channels: int) -> float:
    """For each element of the input."""
    if "block" in pool.options:
        return 2  # It divides to find each element.
    window, strides, is_masked = _windows(pool)
    overlap = math.prod(window) / math.prod(strides)
    if finds_indices:
        # A half of the time to find them and to scatter the gradient.
        return 1.5 + 0.25 * overlap
    if channels > 1:
        tap = (0.25 if pool.is_gradient else 0.065) * _LANES / min(channels, _LANES)
    elif pool.is_gradient:
        tap = 1
    elif strides[-1] == 1:
        tap = 0.28 if is_masked else 0.065
    elif pool.op == "max_pool":
        tap = 1.5
    else:
        tap = 0.9 if is_masked or math.prod(window) > _MAX_UNROLLED_TAPS else 0.3
    return tap * overlap


def gains(pool: Pool, finds_indices: bool = False, follows_convolution: bool = False) -> bool:
    """The flags make no difference to a rearrangement or to the gradient of a maximum."""
    elements = math.prod(_example(pool.x.shape))
    if elements == 0 or 0 in _example(pool.bins):
        return False
    channels = _innermost_channels(pool, follows_convolution)
    time = _inductor_time(pool, finds_indices or pool.op == "max_pool_grad", channels)
    # Threads share the work, but not the call.
    return bool(elements * (time - _POOLKIT) > _CALL * torch.get_num_threads())
