"""Cases of `roi_align` and `crop_and_resize`, with boxes like a detector's proposals."""

from functools import cached_property

import numpy as np

from cases import Array, Case, Route, buffer


def _proposals(count: int, height: int, width: int) -> Array:
    """Normalized (y1, x1, y2, x2), anywhere in the image and in no order.

    The root of the area is 2% to 40% of the shorter side and the aspect ratio is 1/2 to 2, both
    log-uniform.
    """
    random = np.random.default_rng(count)
    side = min(height, width) * np.exp(random.uniform(np.log(0.02), np.log(0.4), (count, 1)))
    stretch = 2 ** random.uniform(-0.5, 0.5, (count, 1))
    size = side * np.hstack([stretch, 1 / stretch]) / (height, width)
    # Off the very edge, where libraries round differently.
    start = random.uniform(0.001, 0.999 - size)
    return np.hstack([start, start + size])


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
        height, width = self.spatial(self.plan.input_shape)
        boxes = _proposals(self.count, height, width)
        if not self.crops:
            boxes = boxes[:, [1, 0, 3, 2]] * (width, height, width, height) / self.spatial_scale
        return np.ascontiguousarray(boxes, np.float32)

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
        # The peers work out coordinates in float32, which moves a sample by up to 1e-4 of a cell.
        return np.allclose(result, expected, rtol=0, atol=1e-3 * float(expected.max()))
