"""What every case of the benchmark has: a problem in one layout, and its data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

import poolkit
import workloads

Array = NDArray[Any]
BUILD = Path(__file__).parent.parent / "build" / "dev" / "bench"


@dataclass
class Route:
    """One way in which a library can do a case."""

    run: Callable[[], object]
    result: Callable[[], Any]
    """Runs once, and gives the result as an array in the case's layout."""
    share: float = 1
    """A slow library does only so much of the case, from the start of its first axis."""

    @classmethod
    def allocating(cls, run: Callable[[], Any]) -> "Route":
        """A route whose run returns the result."""
        return cls(run, run)

    @classmethod
    def writing(cls, run: Callable[[], object], read: Callable[[], Any]) -> "Route":
        """A route whose run leaves the result where `read` finds it."""
        return cls(run, lambda: (run(), read())[1])


def buffer(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros, aligned to a cache line and already paged in."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.full(size + 64, 0, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


@cache
def _shuffled(dtype: np.dtype[Any]) -> Array:
    """Floats are positive and, in float32, distinct, since libraries settle ties differently.

    The count is a prime, so that when the values repeat, they do not line up with any axis.
    """
    order = np.random.default_rng(0).permutation(1_000_003).astype(np.int32)
    values: Array = order if dtype.kind in "iu" else (0x3E000000 + 16 * order).view(np.float32)
    return values.astype(dtype)


def _random(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    data = buffer(shape, dtype)
    data[...] = np.resize(_shuffled(dtype), shape)
    return data


class ArrayCase:
    """A row of a table, whose contenders turn arrays into one array."""

    name: str
    layout: str
    problem: str
    compared_as: DTypeLike | None = np.float32

    @cached_property
    def out(self) -> Array:
        """Shared by all routes, so that they meet the same cache."""
        raise NotImplementedError

    def poolkit_routes(self) -> list[Route]:
        raise NotImplementedError

    def spoil_result(self) -> None:
        """So that a route cannot pass on what an earlier one wrote."""
        self.out.fill(0 if self.out.dtype.kind in "biu" else np.nan)

    def agrees(self, result: Array, expected: Array) -> bool:
        """Whether two results, both in `compared_as`, differ by no more than rounding."""
        raise NotImplementedError

    def route(self, run: Callable[[], object]) -> Route:
        """A route that writes to `out`."""
        return Route.writing(run, lambda: self.out)


class Case(ArrayCase):
    """A problem that is written channels-first, in that layout or channels-last."""

    def __init__(self, name: str, problem: str, channels_last: bool) -> None:
        self.name = name
        self.channels_last = channels_last
        self.op, self.options = workloads.split(problem, channels_last)
        self.layout = self.options["layout"]
        self.problem = workloads.join(self.op, self.options)
        self.plan = poolkit.plan_from_string(self.problem)
        self.dtype = np.dtype(getattr(ml_dtypes, self.plan.dtype, self.plan.dtype))
        self.rank = len(self.layout) - 2
        self.backward = "grad" in self.op

    @cached_property
    def x(self) -> Array:
        return _random(self.plan.input_shape, self.dtype)

    @cached_property
    def dy(self) -> Array:
        return _random(self.plan.forward_shape, self.out.dtype)

    @cached_property
    def out(self) -> Array:
        return buffer(self.plan.output_shape, self.dtype)

    def spatial(self, shape: tuple[int, ...]) -> list[int]:
        return workloads.spatial(shape, self.channels_last)

    def channels_first(self, array: Array) -> Array:
        """A view of the same memory with the channels as axis 1."""
        return np.moveaxis(array, -1, 1) if self.channels_last else array

    def from_channels_first(self, array: Array) -> Array:
        """The inverse of `channels_first`."""
        return np.moveaxis(array, 1, -1) if self.channels_last else array
