"""Cases of pooling and rearrangement."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

import poolkit
import workloads
from cases import Array, Case, Route, buffer

_ROUNDING = {"float32": 1e-4, "float16": 2**-10, "bfloat16": 2**-7}
_MAX_COMPACT_WINDOW = 255


class LayerCase(Case):
    def __init__(self, name: str, problem: str, channels_last: bool) -> None:
        super().__init__(name, problem, channels_last)
        options = self.options
        extents = self.spatial(self.plan.input_shape), self.spatial(self.plan.forward_shape)
        self.window, self.strides, self.padding = workloads.plain_window(self.op, options, *extents)
        self.block = int(options.get("block", 0))
        self.mode = options.get("mode", "DCR")
        self.averages = "avg" in self.op
        self.adaptive = self.op.startswith("adaptive")
        self.spatial_axes = self.spatial(tuple(range(len(self.layout))))
        self.is_global_average = (
            self.averages and self.window == extents[0] and not any(self.padding)
        )

    @cached_property
    def y(self) -> Array:
        """For the result of a gradient's forward op."""
        return buffer(self.plan.forward_shape, self.dtype)

    def passes(self, compact: bool) -> tuple[Callable[[], object], Callable[[], object]]:
        """A max pool that saves its indices, and `max_pool_grad` from those."""
        indices = buffer(self.y.shape, np.uint8 if compact else np.int64)
        saving = {"return_indices": "true", "compact_indices": str(compact).lower()}
        forward = poolkit.plan_from_string(workloads.join("max_pool", self.options | saving))
        return (
            partial(forward, self.x, out=(self.y, indices)),
            partial(self.plan, self.x, self.dy, indices=indices, out=self.out),
        )

    def plain_route(self) -> Route:
        """Without saved indices."""
        tensors = [self.dy if self.backward else self.x]
        if self.op == "max_pool_grad":
            tensors = [self.x, self.dy]
        return self.route(partial(self.plan, *tensors, out=self.out))

    def poolkit_routes(self) -> list[Route]:
        routes = [self.plain_route()]
        if self.op == "max_pool_grad":
            fits_a_byte = math.prod(self.window) <= _MAX_COMPACT_WINDOW
            for compact in (False, True) if fits_a_byte else (False,):
                forward, backward = self.passes(compact)
                forward()  # As for the peers, the forward op has saved its indices.
                routes.append(self.route(backward))
        return routes

    def agrees(self, result: Array, expected: Array) -> bool:
        rounding = _ROUNDING.get(self.plan.dtype, 0)
        return np.array_equal(result, expected) or np.allclose(result, expected, rounding, atol=0)

    def permutation(self) -> tuple[list[int], list[int]]:
        plan = self.plan
        return workloads.permutation(self.op, self.options, plan.input_shape, plan.output_shape)


class TrainingCase(LayerCase):
    """A `max_pool_grad` that is timed together with its forward op."""

    def poolkit_routes(self) -> list[Route]:
        forward, backward = self.passes(compact=True)
        return [self.route(lambda: (forward(), backward()))]
