"""What the adapters for JAX and TensorFlow share: which pools XLA does better itself."""

import math
from collections.abc import Sequence

TARGET = "poolkit"
"""The name of the custom call."""

# A custom call takes microseconds to start. With fewer reads than this it may not earn them back.
_MIN_READS = 2**16


def is_faster(
    pooled_shape: Sequence[int], window: Sequence[int], strides: Sequence[int], *, can_fuse: bool
) -> bool:
    """Whether a program is better off with XLA's code for a pool than with a custom call.

    XLA computes a pool's input inside the pool's loop if no element is read twice. A custom call
    would have that input written to memory, which can cost more than the whole pool.

    Args:
        pooled_shape: The shape of the forward op's result.
        window: Its extent along each axis.
        strides: Likewise.
        can_fuse: Whether XLA has such a loop for this op, as it has for most forward pools, and the
            program has other ops.
    """
    axes = zip(pooled_shape, window, strides, strict=True)
    overlaps = any(count > 1 and extent > stride for count, extent, stride in axes)
    return (can_fuse and not overlaps) or math.prod((*pooled_shape, *window)) < _MIN_READS
