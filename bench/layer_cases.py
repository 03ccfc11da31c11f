"""Cases of pooling and rearrangement."""

import numpy as np

import poolkit
import workloads
from cases import Array, Case, Route, buffer

_ROUNDING = {"float32": 1e-4, "float16": 2**-10, "bfloat16": 2**-7}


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
        rounding = _ROUNDING.get(self.plan.dtype, 0)
        return np.array_equal(result, expected) or np.allclose(result, expected, rounding, atol=0)

    def permutation(self) -> tuple[list[int], list[int]]:
        plan = self.plan
        return workloads.permutation(self.op, self.options, plan.input_shape, plan.output_shape)
