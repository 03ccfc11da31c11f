"""The geometry of JAX's window primitives, and the plan that it makes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import _core
from .._base import xla
from .._base.errors import InvalidArgumentError, UnsupportedError
from .._plan import plan
from ._custom_call import CustomCall

PARAMETERS = {
    *("window_dimensions", "window_strides", "padding"),
    *("base_dilation", "window_dilation", "select_prim"),
}
"""The parameters of JAX's window primitives that the rules understand."""

_MAX_RANK = 8
# A pool takes a window on any axis, so the letters only have to be as many as the axes.
_LETTERS = "NCDHW"


class Axis(NamedTuple):
    extent: int
    window: int = 1
    stride: int = 1
    padding: tuple[int, int] = (0, 0)
    base_dilation: int = 1
    window_dilation: int = 1

    @property
    def span(self) -> int:
        return (self.window - 1) * self.window_dilation + 1

    @property
    def dilated_extent(self) -> int:
        """The extent once the base is dilated."""
        return max((self.extent - 1) * self.base_dilation + 1, 0)

    @property
    def results(self) -> int:
        return max((self.dilated_extent + sum(self.padding) - self.span) // self.stride + 1, 0)

    def transposed(self) -> "Axis":
        """The sum that is this one's gradient: strides and base dilation change places."""
        other = Axis(self.results, self.window, self.base_dilation, (0, 0), self.stride)
        before = self.padding[0]
        padding = self.span - 1 - before, self.dilated_extent + before - other.dilated_extent
        return other._replace(padding=padding, window_dilation=self.window_dilation)

    @property
    def is_untouched(self) -> bool:
        return self == Axis(self.extent, window_dilation=self.window_dilation)

    @property
    def is_whole(self) -> bool:
        """Whether the one window is the axis."""
        return self == Axis(self.extent, self.extent, self.stride)

    @property
    def is_scan(self) -> bool:
        """Whether window i holds all elements up to i, or all from i on."""
        rest = self.extent - 1
        return self in (Axis(self.extent, self.extent, 1, ends) for ends in ((rest, 0), (0, rest)))


@dataclass(frozen=True)
class Windows:
    """The geometry that the five primitives have in common."""

    axes: tuple[Axis, ...]
    dtype: Any

    @classmethod
    def of(
        cls,
        aval: Any,
        *,
        window_dimensions: Sequence[int],
        window_strides: Sequence[int],
        padding: Sequence[Sequence[int]],
        base_dilation: Sequence[int] | None = None,
        window_dilation: Sequence[int] | None = None,
    ) -> "Windows":
        ones = [1] * aval.ndim
        lists = (aval.shape, window_dimensions, window_strides, map(tuple, padding))
        rows = zip(*lists, base_dilation or ones, window_dilation or ones, strict=True)
        return cls(tuple(Axis(*row) for row in rows), aval.dtype)

    @property
    def touched(self) -> list[int]:
        return [number for number, axis in enumerate(self.axes) if not axis.is_untouched]

    @property
    def has_base_dilation(self) -> bool:
        return any(axis.base_dilation != 1 for axis in self.axes)

    @property
    def result_shape(self) -> tuple[int, ...]:
        return tuple(axis.results for axis in self.axes)

    def transposed(self) -> "Windows":
        return Windows(tuple(axis.transposed() for axis in self.axes), self.dtype)

    def is_left_to_xla(self, *, can_fuse: bool = False) -> bool:
        window, strides = [axis.window for axis in self.axes], [axis.stride for axis in self.axes]
        crops = any(min(axis.padding) < 0 for axis in self.axes)
        # XLA can abort the process on these.
        if not self.axes or (crops and max(window) == 1):
            return False
        return xla.is_faster(self.result_shape, window, strides, can_fuse=can_fuse)

    def call(self, op: str, **options: Any) -> CustomCall | None:
        """None if poolkit lacks the dtype, the rank, the size or one of the options."""
        is_pool = "layout" in _core.ops[op].options
        axes, merged = list(self.axes), 0
        if len(axes) > (len(_LETTERS) if is_pool else _MAX_RANK):
            merged = min(self.touched, default=len(axes))
            axes[:merged] = [Axis(math.prod(axis.extent for axis in axes[:merged]))]
        options["window"] = [axis.window for axis in axes]
        options["strides"] = [axis.stride for axis in axes]
        options["padding"] = [axis.padding for axis in axes]
        dilation = [axis.window_dilation for axis in axes]
        if is_pool:
            options |= {"layout": _LETTERS[-len(axes) :], "dilation": dilation}
        else:
            options["window_dilation"] = dilation
        if self.has_base_dilation:
            options["base_dilation"] = [axis.base_dilation for axis in axes]
        try:
            found = plan(op, [axis.extent for axis in axes], self.dtype, **options)
        except (InvalidArgumentError, UnsupportedError):
            return None
        independent = [number for number, axis in enumerate(self.axes) if axis.is_untouched]
        return CustomCall(found, independent, merged=merged)
