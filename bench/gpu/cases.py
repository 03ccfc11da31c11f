"""A workload in one layout, scaled to fill a GPU, with its data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

import poolkit
import workloads

# What a case reads and writes in all. It is ten times the L2 cache of an H100.
TRAFFIC_BYTES = 512 << 20

_ROUNDING = {torch.float32: 1e-4, torch.float16: 2**-9, torch.bfloat16: 2**-6}


@dataclass
class Route:
    """One way in which a library can do a case."""

    run: Callable[[], Any]
    result: Callable[[Any], Any] = lambda returned: returned
    """Turns what `run` returned into a tensor like `Case.out`."""
    wait: Callable[[Any], object] | None = None
    """Waits for what `run` returned, if that is not computed on the default stream."""
    traffic: int = 0
    """The bytes of its inputs and outputs, for poolkit's routes and the copy."""
    variant: str = ""
    """The column that it has to itself, if any."""


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def scaled(problem: str, tiny: bool) -> str:
    """A channels-first problem with a multiple of its batch and boxes, or else a tiny one."""
    op, options = workloads.split(problem, channels_last=False)
    batch, channels, *extents = _numbers(options["shape"])
    boxes = _numbers(options.get("other_shape", "0"))[0]
    if tiny:
        batch, boxes, channels = 2, 6, min(channels, 3 * int(options.get("block", 1)) ** 2)
        extents = [min(extent, max(12, int(options.get("window", 1)))) for extent in extents]
    else:
        times = math.ceil(TRAFFIC_BYTES / Case(problem, False, "meta").traffic)
        batch, boxes = times * batch, times * boxes
    options["shape"] = ",".join(map(str, [batch, channels, *extents]))
    if "other_shape" in options:
        options["other_shape"] = f"{boxes},4"
    return workloads.join(op, options)


class Case:
    """Tensors are made on first use, in the case's layout."""

    def __init__(self, problem: str, channels_last: bool, device: str) -> None:
        self.channels_last = channels_last
        self.device = device
        self.op, self.options = workloads.split(problem, channels_last)
        self.problem = workloads.join(self.op, self.options)
        self.plan = poolkit.plan_from_string(self.problem)
        self.forward_problem = self.problem.replace("_grad", "", 1)
        self.shape = _numbers(self.options["shape"])
        self.forward_shape = list(self.plan.forward_shape)
        self.dtype = getattr(torch, self.options.get("dtype", "float32"))
        self.backward = "grad" in self.op
        self.saves_indices = "return_indices" in self.options
        self.averages = "avg" in self.op
        self.rearranges = "block" in self.options
        self.has_boxes = workloads.has_boxes(problem)
        self.window, self.strides, self.padding = workloads.plain_window(
            self.op, self.options, self.spatial(self.shape), self.spatial(self.forward_shape)
        )

    def spatial(self, shape: list[int]) -> list[int]:
        return workloads.spatial(shape, self.channels_last)

    def planar(self, tensor: Any) -> Any:
        """A view with the channels as axis 1, and with a unit height if it has none."""
        if len(self.shape) == 3:
            tensor = tensor.unsqueeze(1 if self.channels_last else 2)
        return tensor.movedim(-1, 1) if self.channels_last else tensor

    def from_planar(self, tensor: Any) -> Any:
        tensor = tensor.movedim(1, -1) if self.channels_last else tensor
        return tensor.reshape(self.out.shape)

    def planar_window(self) -> tuple[list[int], list[int], list[int]]:
        """The window, strides and padding for a planar view."""
        if len(self.shape) == 3:
            return [1, *self.window], [1, *self.strides], [0, *self.padding]
        return self.window, self.strides, self.padding

    def permutation(self) -> tuple[list[int], list[int]]:
        return workloads.permutation(self.op, self.options, self.shape, self.forward_shape)

    def _random(self, shape: list[int]) -> Any:
        if self.dtype == torch.uint8:
            # They mean the same as int8, which is the type that cuDNN has.
            return torch.randint(128, shape, dtype=self.dtype, device=self.device)
        return torch.randn(shape, dtype=self.dtype, device=self.device)

    @cached_property
    def x(self) -> Any:
        x = self._random(self.shape)
        if self.op == "max_pool_grad":
            # Libraries break ties differently, so each element of a window gets another remainder.
            # The values are whole numbers that the type holds exactly.
            taps, plane = math.prod(self.window), self.planar(x)
            plane.random_(min(int(2 / torch.finfo(self.dtype).eps), 2**16) // taps)
            for axis, window in enumerate(reversed(self.window)):
                steps = torch.arange(plane.shape[-1 - axis], device=self.device) % window
                plane.mul_(window).add_(steps.view(-1, *[1] * axis))
        return x

    @cached_property
    def dy(self) -> Any:
        return self._random(self.forward_shape)

    @cached_property
    def out(self) -> Any:
        dtype = torch.float32 if self.op == "crop_and_resize" else self.dtype
        return torch.empty(self.plan.output_shape, dtype=dtype, device=self.device)

    @cached_property
    def boxes(self) -> Any:
        boxes = workloads.boxes(self.op, self.options, *self.spatial(self.shape))
        return torch.from_numpy(boxes).to(self.device)

    @cached_property
    def box_indices(self) -> Any:
        count = self.forward_shape[0]
        return torch.arange(count, device=self.device) * self.shape[0] // count

    @property
    def traffic(self) -> int:
        """The bytes of the op's large tensors. The gradient of a maximum reads x too."""
        source = self.dy if self.backward else self.x
        return int(source.nbytes + self.out.nbytes * (2 if self.op == "max_pool_grad" else 1))

    def check(self, route: Route, expected: Any) -> None:
        """Runs a route, and raises if its result differs from `expected` by more than rounding."""
        self.out.fill_(math.nan if self.out.is_floating_point() else 255)
        returned = route.run()
        if route.wait is not None:
            route.wait(returned)
        # A NaN passes through the maximum, and fails the comparison.
        gap = float((route.result(returned).float() - expected).abs().max())
        share = 0.0
        if self.has_boxes:
            share = 2e-3  # The peers work out coordinates in float32.
        elif self.averages or self.backward:
            share = _ROUNDING[self.dtype]
        allowed = share * float(expected.abs().max())
        if not gap <= allowed:
            raise AssertionError(f"its result is off by {gap:.3g}, where {allowed:.3g} is allowed")
