"""Cases of pooling and rearrangement."""

import numpy as np

import poolkit
from cases import Array, Case, Route, buffer

_ROUNDING = {"float32": 1e-4, "float16": 2**-10, "bfloat16": 2**-7}


def _window_for_bins(extent: int, count: int) -> tuple[int, int, int] | None:
    """The window, stride and padding that cover the same cells as adaptive bins, if any do."""
    bins = [(i * extent // count, -(-(i + 1) * extent // count)) for i in range(count)]
    window = max(end - start for start, end in bins)
    padding = window - bins[0][1]
    stride = bins[1][0] + padding if count > 1 else 1
    starts = range(-padding, extent + padding - window + 1, max(stride, 1))
    covered = [(max(start, 0), min(start + window, extent)) for start in starts]
    return (window, stride, padding) if stride > 0 and covered == bins else None


class LayerCase(Case):
    """The window, stride and padding are each written as one number for all spatial axes.

    Few peers have adaptive pools, so one of those gets the plain window that equals it. Where none
    does, `window` is empty.
    """

    def __init__(self, name: str, problem: str, channels_last: bool) -> None:
        super().__init__(name, problem, channels_last)
        options = self.options
        self.window = [int(options.get("window", 1))] * self.rank
        self.strides = [int(options.get("strides", options.get("window", 1)))] * self.rank
        self.padding = [int(options.get("padding", 0))] * self.rank
        self.block = int(options.get("block", 0))
        self.mode = options.get("mode", "DCR")
        self.averages = "avg" in self.op
        self.adaptive = self.op.startswith("adaptive")
        if self.adaptive:
            extents = map(self.spatial, (self.plan.input_shape, self.plan.forward_shape))
            axes = [axis for axis in map(_window_for_bins, *extents) if axis]
            self.window, self.strides, self.padding = (
                [axis[i] for axis in axes if len(axes) == self.rank] for i in range(3)
            )

    def poolkit_routes(self) -> list[Route]:
        plan = self.plan
        if self.op == "max_pool_grad":
            # As for the peers, the forward op has saved its indices.
            saved = (buffer(self.dy.shape, self.dtype), buffer(self.dy.shape, np.int64))
            forward = self.problem.replace("max_pool_grad", "max_pool") + " return_indices=true"
            poolkit.plan_from_string(forward)(self.x, out=saved)
            return [
                self.route(lambda: plan(self.x, self.dy, out=self.out)),
                self.route(lambda: plan(self.x, self.dy, indices=saved[1], out=self.out)),
            ]
        source = self.dy if self.backward else self.x
        return [self.route(lambda: plan(source, out=self.out))]

    def agrees(self, result: Array, expected: Array) -> bool:
        return np.allclose(result, expected, rtol=_ROUNDING.get(self.plan.dtype, 0), atol=0)

    def permutation(self) -> tuple[list[int], list[int]]:
        """A rearrangement as a shape to give x, and the order to transpose that into."""
        deep, flat = self.plan.input_shape, self.plan.output_shape
        if self.op == "space_to_depth":
            deep, flat = flat, deep
        extents = dict(zip(self.layout, deep, strict=True))
        extents |= {"C": flat[self.layout.index("C")], "h": self.block, "w": self.block}
        source = self.layout.replace("C", "hwC" if self.mode == "DCR" else "Chw")
        target = self.layout.replace("H", "Hh").replace("W", "Ww")
        if self.op == "space_to_depth":
            source, target = target, source
        return [extents[axis] for axis in source], [source.index(axis) for axis in target]
