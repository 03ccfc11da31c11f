"""Cases of filtering and shrinking pictures, volumes and series."""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from cases import Array, Case, Route, buffer


def waves_under_noise(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """On noise alone, all wide windows would have the same result. Floats lie between 0 and 1."""
    waves = sum(np.sin(np.float32(place / 50)) for place in np.indices(shape, sparse=True))
    noise = np.random.default_rng(0).random(shape, np.float32)
    x = buffer(shape, dtype)
    brightest = np.iinfo(x.dtype).max if x.dtype.kind in "iu" else 1
    x[...] = (0.375 * (1 + waves / len(shape)) + 0.25 * noise) * brightest
    return x


class PictureCase(Case):
    """The window is the same along all spatial axes."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem, channels_last=False)
        self.axes = [axis for axis, letter in enumerate(self.layout) if letter in "DHW"]
        self.rank = len(self.axes)
        self.window = int(self.options["window"])
        self.shrinks = self.options["strides"] != "1"
        self.averages = self.op == "avg_pool"

    @cached_property
    def x(self) -> Array:
        return waves_under_noise(self.plan.input_shape, self.dtype)

    def poolkit_routes(self) -> list[Route]:
        return [self.route(lambda: self.plan(self.x, out=self.out))]

    def agrees(self, result: Array, expected: Array) -> bool:
        """Libraries fill a filter's borders and round a mean in ways of their own."""
        interior = [slice(None)] * expected.ndim
        for axis in [] if self.shrinks else self.axes:
            interior[axis] = slice(self.window // 2, -(self.window // 2))
        # bottleneck's running sums drift in float32.
        rounding = 1 if self.dtype.kind in "iu" else 1e-3
        error = np.abs(result - expected)[tuple(interior)].max()
        return bool(error <= (rounding if self.averages else 0))
