"""Cases of `window_filter`, `rolling` and `block_reduce`."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

import poolkit
import workloads
from cases import Array, ArrayCase, Route, buffer
from picture_cases import waves_under_noise

# A library whose time follows the window's area gets about so many taps in all.
_MAX_TAPS = 10**7
_SHARE_MISSING = 0.05


def _labels(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Cells with ragged edges, whose labels use all bits and are never 0."""
    rng = np.random.default_rng(0)
    names = rng.integers(1, np.iinfo(dtype).max, 4099, dtype)
    cell = np.zeros(shape, np.int32)
    for place in np.indices(shape, np.int32, sparse=True):
        cell = 61 * cell + (place + rng.integers(0, 3, shape, np.int32)) // 13
    return names[cell % len(names)]


class FilterCase(ArrayCase):
    """A line of filters.txt."""

    compared_as = None

    def __init__(self, name: str, problem: str) -> None:
        self.name, self.problem = name, problem
        self.function, options = workloads.split(problem, channels_last=False)
        self.reducer = options["reducer"]
        self.shape = tuple(map(int, options["shape"].split(",")))
        self.layout = " × ".join(map(str, self.shape))  # noqa: RUF001
        self.dtype = np.dtype(options["dtype"])
        axes = options["axes"].split(",") if "axes" in options else range(len(self.shape))
        self.axes = list(map(int, axes))
        self.rank = len(self.axes)
        self.form = options.get("footprint", "box")
        self.is_box = self.form == "box"
        self.window = int(options["window"]) if self.is_box else 2 * int(options["radius"]) + 1
        self.kth = int(options["rank"]) if "rank" in options else None
        self.missing = self.dtype.type(options["missing"]) if "missing" in options else None
        self.shrinks = self.function == "block_reduce"
        self.averages = self.shrinks and self.reducer == "mean"
        # numbagg has only the sample's standard deviation.
        self.ddof = {"ddof": 1} if self.reducer == "std" else {}

    @cached_property
    def x(self) -> Array:
        x = buffer(self.shape, self.dtype)
        if self.reducer == "mode":
            x[...] = _labels(self.shape, self.dtype)
        elif self.dtype == bool:
            # Speckled patches, and room between them for the widest footprint.
            patches = waves_under_noise(self.shape, np.float32) > 0.75
            x[...] = patches if self.reducer == "max" else ~patches
        else:
            x[...] = waves_under_noise(self.shape, self.dtype)
        if self.missing is not None:
            x[np.random.default_rng(1).random(self.shape) < _SHARE_MISSING] = self.missing
        return x

    @cached_property
    def out(self) -> Array:
        factor = self.window if self.shrinks else 1
        return buffer(tuple(extent // factor for extent in self.shape), self.dtype)

    @cached_property
    def footprint(self) -> Array:
        """With an axis for each of the input's."""
        shape = [self.window if axis in self.axes else 1 for axis in range(len(self.shape))]
        if self.is_box:
            return np.ones(shape, bool)
        offsets = np.indices(shape) - self.window // 2
        if self.form == "cross":
            return np.asarray(np.count_nonzero(offsets, axis=0) <= 1)
        return np.asarray((offsets**2).sum(axis=0) <= (self.window // 2) ** 2)

    def poolkit_routes(self) -> list[Route]:
        options: dict[str, Any] = {"missing": self.missing, "dtype": self.dtype, "out": self.out}
        if self.function == "rolling":
            options |= {"window": self.window, "axis": self.axes[0], "min_count": 2, **self.ddof}
        elif self.shrinks:
            options |= {"block": self.window}
        elif self.is_box:
            options |= {"window": self.window, "axes": self.axes, "rank": self.kth}
        else:
            options |= {"footprint": self.footprint}
        function = getattr(poolkit, self.function)
        return [self.route(partial(function, self.x, self.reducer, **options))]

    def rolling_route(self, move: Callable[..., Array], **options: Any) -> Route:
        """For a function with the arguments of bottleneck's."""
        options |= {"window": self.window, "min_count": 2, "axis": self.axes[0]}
        return Route.allocating(partial(move, self.x, **options))

    def band_route(self, prepare: Callable[[Array, Array], Callable[[], object]]) -> Route:
        """For a filter that is slow. `prepare` gets the first rows of the input and the output."""
        taps_in_a_row = int(self.footprint.sum()) * self.x[0].size
        rows = max(_MAX_TAPS // taps_in_a_row, len(self.footprint) + 3)
        x, y = self.x[:rows], self.out[:rows]
        run = prepare(x, y)
        return Route(run, lambda: (run(), y)[1], share=len(x) / len(self.x))

    def blocks(self, x: Array) -> Array:
        """A view whose odd axes run within a block."""
        return x.reshape([n for extent in x.shape for n in (extent // self.window, self.window)])

    def flat_blocks(self, x: Array) -> Array:
        """A copy whose last axis holds a block."""
        order = [*range(0, 2 * x.ndim, 2), *range(1, 2 * x.ndim, 2)]
        return self.blocks(x).transpose(order).reshape(-1, *self.out.shape[1:], self.window**x.ndim)

    def agrees(self, result: Array, expected: Array) -> bool:
        """Libraries fill borders, break a mode's ties and round in ways of their own."""
        if self.function == "window_filter":
            reach = [extent // 2 for extent in self.footprint.shape]
            interior = tuple(slice(r, n - r) for r, n in zip(reach, result.shape, strict=True))
            return np.array_equal(result[interior], expected[interior])
        if self.reducer == "mode":
            blocks = self.flat_blocks(self.x[: len(result) * self.window])
            modes = expected[: len(result)], result
            ours, theirs = ((blocks == y[..., None]).sum(axis=-1) for y in modes)
            return np.array_equal(ours, theirs)
        if self.dtype.kind in "iu":
            return bool(np.abs(result.astype(np.float64) - expected).max() <= 1)
        # The peers' running sums drift.
        rounding = 1e-3 if self.dtype == np.float32 else 1e-6
        return np.allclose(result, expected, rounding, rounding, equal_nan=True)
