"""Times single small calls in eager PyTorch, with and without `poolkit.torch.enable`.

What a call costs before its work begins decides these, and whole programs hide it.
"""

import argparse
import itertools
import math
import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import machine
import poolkit.torch

Layer = Callable[[Any], Any]
Shape = tuple[int, ...]

LOWEST_TARGET = 0.9
MIN_CALLS_IN_A_SAMPLE = 100
LAYERS: dict[str, Layer] = {
    "Max 2x2": partial(functional.max_pool2d, kernel_size=2),
    "Max 3x3, stride 2": partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1),
    "Max 2x2 with indices": partial(functional.max_pool2d_with_indices, kernel_size=2),
    "Average 2x2": partial(functional.avg_pool2d, kernel_size=2),
    "Adaptive average 3x3": partial(functional.adaptive_avg_pool2d, output_size=3),
    "Pixel shuffle": partial(functional.pixel_shuffle, upscale_factor=2),
}
INPUTS: dict[str, Sequence[Shape]] = {
    "1x4x2x2": [(1, 4, 2, 2)],
    "1x4x8x8": [(1, 4, 8, 8)],
    "1x16x24x24": [(1, 16, 24, 24)],
    "1,000 shapes": [(1, 4, *size) for size in itertools.product(range(8, 48), range(8, 33))],
}
FORMATS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}


def inference(layer: Layer, x: Any) -> Callable[[], Any]:
    return partial(layer, x)


def training(layer: Layer, x: Any) -> Callable[[], Any]:
    def result() -> Any:
        y = layer(x)
        return y[0] if isinstance(y, tuple) else y

    x = x.detach().requires_grad_()
    dy = torch.randn_like(result())
    return lambda: torch.autograd.grad(result(), x, dy)


USES = {"inference": inference, "training": training}


def ratio_of(calls: Sequence[Callable[[], Any]], rounds: int) -> float:
    """Stock's time over the enabled one. Each is the least of its samples, which take turns."""
    switches = (poolkit.torch.disable, poolkit.torch.enable)
    results, least = [], [math.inf, math.inf]
    for switch in switches:
        switch()
        results.append([call() for call in calls])
    for found, expected in zip(results[1], results[0], strict=True):
        torch.testing.assert_close(found, expected)
    sample = list(calls) * math.ceil(MIN_CALLS_IN_A_SAMPLE / len(calls))
    for _, (index, switch) in itertools.product(range(rounds), enumerate(switches)):
        switch()
        for _ in range(2):
            start = time.perf_counter()
            for call in sample:
                call()
            least[index] = min(least[index], time.perf_counter() - start)
    return least[0] / least[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="rows whose name matches")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    columns = list(itertools.product(FORMATS, USES))
    print(f"PyTorch {torch.__version__}, float32, on one core of {machine.processor_name()}.")
    print("Stock's time over the enabled one. Training is a forward and a backward call.\n")
    print(f"| Layer | Input |{''.join(f' {layout} {use} |' for layout, use in columns)}")
    print(f"|---|---|{'--:|' * len(columns)}")
    lowest = math.inf
    for (name, layer), (label, shapes) in itertools.product(LAYERS.items(), INPUTS.items()):
        if not re.search(arguments.only, f"{name} {label}", re.IGNORECASE):
            continue
        ratios = []
        for layout, use in columns:
            inputs = [torch.randn(shape).to(memory_format=FORMATS[layout]) for shape in shapes]
            ratios.append(ratio_of([USES[use](layer, x) for x in inputs], arguments.rounds))
        print(f"| {name} | {label} |{''.join(f' {ratio:.2f} |' for ratio in ratios)}", flush=True)
        lowest = min(lowest, *ratios)
    print(f"\nThe lowest is {lowest:.2f} (target {LOWEST_TARGET}).")


if __name__ == "__main__":
    main()
