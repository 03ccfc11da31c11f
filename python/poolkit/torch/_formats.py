"""Memory formats. Extents and strides may be symbolic."""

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


def innermost_channels(shape: Sequence[Any], strides: Sequence[Any], layout: str) -> int | None:
    """The channel axis, if it lies innermost in memory although the layout has others after it.

    Axes of extent 1 have no say, since the compiler does not keep their strides.
    """
    axis = layout.upper().find("C")
    if axis < 0 or len(shape) != len(layout) or strides[axis] != 1:
        return None
    return axis if shape[axis] > 1 and any(extent > 1 for extent in shape[axis + 1 :]) else None
