"""Cases in which a session runs a whole graph, and allocates its result."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

import poolkit
from cases import Array, Route, buffer


class GraphCase:
    """A graph with one placeholder, whose first extent is unknown, and one result."""

    table: str
    """A key of `tables.TABLES`."""
    compared_as = np.float32

    def __init__(self, name: str, layout: str) -> None:
        self.name = self.problem = name
        self.layout = layout

    @cached_property
    def x(self) -> Array:
        return self.make_input()

    def make_input(self) -> Array:
        raise NotImplementedError

    def build(self, x: poolkit.Value) -> poolkit.Value:
        raise NotImplementedError

    def poolkit_routes(self) -> list[Route]:
        graph = poolkit.Graph()
        x = graph.placeholder(self.x.dtype, (None, *self.x.shape[1:]))
        result, array = self.build(x), self.x
        session = poolkit.Session(graph, inter_op_threads=1, intra_op_threads=1)
        return [Route.allocating(lambda: session.run(result, {x: array}))]

    def spoil_result(self) -> None:
        """There is no shared buffer in which an earlier route's result could pass for the next."""

    def agrees(self, result: Array, expected: Array) -> bool:
        return np.array_equal(result, expected)


class PeaksCase(GraphCase):
    """The coordinates of the local maxima of 3 x 3 windows, as CenterNet decodes them."""

    table = "peaks"
    window = 3

    def __init__(self, name: str, threshold: float | None) -> None:
        super().__init__(name, "NCHW")
        self.threshold = threshold

    def make_input(self) -> Array:
        """100 blobs that pass the threshold, on noise in which one element in 9 is a peak."""
        random = np.random.default_rng(0)
        x = buffer((1, 80, 128, 128), np.float32)
        x[...] = random.uniform(0, 0.1, x.shape)
        rows, columns = np.ogrid[:128, :128]
        for channel, row, column in random.integers(0, x.shape[1:], (100, 3)):
            squares = (rows - row) ** 2 + (columns - column) ** 2
            blob = random.uniform(0.4, 1) * np.exp(-squares / random.uniform(2, 30))
            x[0, channel] = np.maximum(x[0, channel], blob)
        return x

    def build(self, x: poolkit.Value) -> poolkit.Value:
        mask = poolkit.equal(poolkit.max_pool(x, self.window, 1, "same", layout=self.layout), x)
        if self.threshold is not None:
            mask = poolkit.logical_and(mask, poolkit.greater(x, self.threshold))
        rows: poolkit.Value = poolkit.where(mask)
        return rows


class TinyPoolCase(GraphCase):
    """So little work that the time is the session's own."""

    table = "session"
    window = 2

    def make_input(self) -> Array:
        return np.random.default_rng(0).random((1, 4, 4, 1), np.float32)

    def build(self, x: poolkit.Value) -> poolkit.Value:
        y: poolkit.Value = poolkit.max_pool(x, self.window, 1, "same", layout=self.layout)
        return y


class TinyWhereCase(GraphCase):
    """Likewise, with a result whose size depends on the data."""

    table = "session"

    def make_input(self) -> Array:
        return np.array([1, 2, 3, 4], np.float32)

    def build(self, x: poolkit.Value) -> poolkit.Value:
        rows: poolkit.Value = poolkit.where(poolkit.equal(x, 1))
        return rows


def matching(pattern: str) -> Iterator[GraphCase]:
    cases = (
        PeaksCase("centernet-peaks", None),
        PeaksCase("centernet-peaks-threshold", 0.3),
        TinyPoolCase("tiny-pool", "NHWC"),
        TinyWhereCase("tiny-where", "N"),
    )
    return (case for case in cases if re.search(pattern, case.name))
