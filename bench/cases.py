"""The benchmark's cases: each workload in both layouts, with its data."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import poolkit

Array = NDArray[Any]
BUILD = Path(__file__).parent.parent / "build" / "dev" / "bench"


@dataclass
class Route:
    """One way in which a library can do a case."""

    run: Callable[[], object]
    result: Callable[[], Any]
    """The result of a run, as an array in the case's layout."""


def buffer(shape: tuple[int, ...], dtype: type[np.generic] = np.float32) -> Array:
    """Zeros, aligned to a cache line and already paged in."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.full(size + 64, 0, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class Case:
    """A float32 problem whose window, stride and padding are the same on every spatial axis."""

    def __init__(self, name: str, problem: str, channels_last: bool) -> None:
        self.name = name
        self.channels_last = channels_last
        self.op, *words = problem.split()
        options = dict(word.split("=") for word in words)
        if channels_last:
            batch, channels, *spatial = options["shape"].split(",")
            options["shape"] = ",".join([batch, *spatial, channels])
            options["layout"] = f"N{options['layout'][2:]}C"
        self.layout = options["layout"]
        self.problem = " ".join([self.op, *(f"{key}={value}" for key, value in options.items())])
        self.plan = poolkit.plan_from_string(self.problem)

        self.rank = len(self.layout) - 2
        self.window = [int(options.get("window", 1))] * self.rank
        self.strides = [int(options.get("strides", options.get("window", 1)))] * self.rank
        self.padding = [int(options.get("padding", 0))] * self.rank
        self.block = int(options.get("block", 0))
        self.mode = options.get("mode", "DCR")
        self.averages = self.op.startswith("avg")
        self.backward = self.op.endswith("grad")

    @staticmethod
    def _random(shape: tuple[int, ...]) -> Array:
        # Distinct within any window, since libraries settle ties differently.
        data = buffer(shape)
        order = np.random.default_rng(len(shape)).permutation(data.size)
        data.reshape(-1).view(np.int32)[:] = 0x3E000000 + order
        return data

    @cached_property
    def x(self) -> Array:
        return self._random(self.plan.input_shape)

    @cached_property
    def dy(self) -> Array:
        return self._random(self.plan.forward_shape)

    @cached_property
    def out(self) -> Array:
        """Shared by all routes, so that they meet the same cache."""
        return buffer(self.plan.output_shape)

    def route(self, run: Callable[[], object]) -> Route:
        """A route that writes to `out`."""
        return Route(run, lambda: self.out)

    def channels_first(self, array: Array) -> Array:
        """A view of the same memory with the channels as axis 1."""
        return np.moveaxis(array, -1, 1) if self.channels_last else array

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


def load(path: Path) -> Iterator[Case]:
    """The cases of a workload file."""
    for line in path.read_text().splitlines():
        if line and not line.startswith("#"):
            name, problem = line.split(maxsplit=1)
            yield Case(name, problem, channels_last=False)
            yield Case(name, problem, channels_last=True)
