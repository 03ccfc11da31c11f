"""Cases of `roi_align` and `crop_and_resize`, with boxes like a detector's proposals."""

from functools import cached_property

import numpy as np

import workloads
from cases import Array, Case, Route, buffer


class BoxCase(Case):
    """The boxes are shared evenly among the images."""

    def __init__(self, name: str, problem: str, channels_last: bool) -> None:
        super().__init__(name, problem, channels_last)
        self.crops = self.op.startswith("crop")
        self.count = self.plan.forward_shape[0]
        self.size = self.spatial(self.plan.forward_shape)
        self.method = self.options.get("method", "bilinear")
        self.aligned = self.options.get("aligned") == "true"
        self.spatial_scale = float(self.options.get("spatial_scale", 1))
        self.sampling_ratio = int(self.options.get("sampling_ratio", 0))

    @cached_property
    def boxes(self) -> Array:
        return workloads.boxes(self.op, self.options, *self.spatial(self.plan.input_shape))

    @cached_property
    def box_indices(self) -> Array:
        images = self.plan.input_shape[0]
        return np.array([box * images // self.count for box in range(self.count)], np.int64)

    @cached_property
    def out(self) -> Array:
        return buffer(self.plan.output_shape, np.float32 if self.dtype.kind in "iu" else self.dtype)

    def poolkit_routes(self) -> list[Route]:
        tensors = (self.x, self.dy) if self.backward else (self.x,)
        return [self.route(lambda: self.plan(*tensors, self.boxes, self.box_indices, out=self.out))]

    def agrees(self, result: Array, expected: Array) -> bool:
        # The peers work out coordinates in float32, which moves a sample by up to 1e-4 of a pixel.
        return np.allclose(result, expected, rtol=0, atol=1e-3 * float(expected.max()))
