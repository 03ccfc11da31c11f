"""Memory formats. Extents and strides may be symbolic, except in `looks_channels_last`."""

from collections.abc import Sequence
from typing import Any

import torch


def dense_strides(shape: Sequence[Any], innermost: int | None = None) -> tuple[Any, ...]:
    """Row-major strides, but for one axis that is moved to the inside."""
    order = [axis for axis in reversed(range(len(shape))) if axis != innermost]
    strides, stride = [1] * len(shape), 1
    for axis in order if innermost is None else [innermost, *order]:
        strides[axis] = stride
        stride = stride * torch.sym_max(shape[axis], 1)
    return tuple(strides)


def looks_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether PyTorch's own kernels would take a batch for channels-last. It may have gaps."""
    if len(shape) == 3:
        # They pool a signal as a picture of one row.
        shape = (*shape[:2], 1, shape[2])
        strides = (*strides[:2], strides[2] * shape[3], strides[2])
    if 0 in shape or strides[1] == 0:
        return False
    reach = 0
    for axis in (1, *range(len(shape) - 1, 1, -1)):
        if strides[axis] < reach:
            return False
        reach = strides[axis] * shape[axis]
    # Samples of one element each count as row-major.
    return strides[1] != reach <= strides[0]


def innermost_channels(shape: Sequence[Any], strides: Sequence[Any], layout: str) -> int | None:
    """The channel axis, if it lies innermost in memory although the layout has others after it.

    Axes of extent 1 have no say, since the compiler does not keep their strides.
    """
    axis = layout.upper().find("C")
    if axis < 0 or len(shape) != len(layout) or strides[axis] != 1:
        return None
    return axis if shape[axis] > 1 and any(extent > 1 for extent in shape[axis + 1 :]) else None
