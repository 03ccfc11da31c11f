"""Times programs in PyTorch on a GPU, with its own pools and with poolkit's, Python included.

Small batches show what a call costs the host. A pool between convolutions shows whether a faster
kernel makes a network faster. Each line is printed as soon as it is known.
"""

import argparse
import contextlib
import functools
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

import poolkit
import poolkit.torch

ROUNDS = 5
SAMPLE_SECONDS = 0.02
ADAPTER = "poolkit.torch"

Program = Callable[[], Any]

# A layer, the shape of its input, and the function of poolkit that does the same, with its options.
SMALL: dict[str, Any] = {
    "resnet-stem": (nn.MaxPool2d(3, 2, 1), (1, 64, 112, 112), poolkit.max_pool, (3, 2, 1)),
    "lenet-pool": (nn.MaxPool2d(2), (8, 20, 24, 24), poolkit.max_pool, (2,)),
    "densenet-transition": (nn.AvgPool2d(2), (1, 128, 56, 56), poolkit.avg_pool, (2,)),
    "pspnet-bins": (nn.AdaptiveAvgPool2d(6), (1, 512, 33, 33), poolkit.adaptive_avg_pool, (6,)),
}

# The layers before and after a pool, and the shape of their input.
BETWEEN = {
    "resnet-stem": (
        [nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Conv2d(64, 64, 3, 1, 1)],
        (128, 3, 224, 224),
    ),
    "densenet-transition": (
        [nn.Conv2d(256, 128, 1), nn.AvgPool2d(2), nn.Conv2d(128, 128, 1)],
        (64, 256, 56, 56),
    ),
}


def step(forward: Program, source: Any) -> Program:
    """The forward pass, and the backward pass to `source`."""

    def run() -> Any:
        y = forward()
        return torch.autograd.grad(y, source, y.detach())[0]

    return run


def cases(device: str) -> Iterator[tuple[str, dict[str, Program]]]:
    def both(run: Program) -> dict[str, Program]:
        return {"PyTorch": run, ADAPTER: run}

    for name, (layer, shape, function, options) in SMALL.items():
        x = torch.randn(shape, device=device)
        source = x.clone().requires_grad_()
        direct = functools.partial(function, x, *options, layout="NCHW")
        label = f"{name}, batch {shape[0]}, float32"
        yield label, both(functools.partial(layer, x)) | {"poolkit": direct}
        yield f"{label}, training", both(step(functools.partial(layer, source), source))
    for name, (layers, shape) in BETWEEN.items():
        for layout, order in (("NCHW", torch.contiguous_format), ("NHWC", torch.channels_last)):
            x = torch.randn(shape if device == "cuda" else (1, shape[1], 8, 8), device=device)
            model = nn.Sequential(*layers).to(device, memory_format=order)
            mixed = torch.autocast(device, torch.bfloat16)(model.forward)
            forward = functools.partial(mixed, x.to(memory_format=order))
            label = f"{name} between convolutions, batch {len(x)}, bfloat16, {layout}"
            yield label, both(torch.no_grad()(forward))
            yield f"{label}, training", both(step(forward, model[0].weight))


@contextlib.contextmanager
def using(contender: str, device: str) -> Iterator[None]:
    if contender == ADAPTER:
        poolkit.torch.enable(cuda=device == "cuda")
    try:
        yield
    finally:
        poolkit.torch.disable()


def seconds_per_call(run: Program, calls: int, device: str) -> float:
    getattr(torch, device).synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    getattr(torch, device).synchronize()
    return (time.perf_counter() - start) / calls


def compare(programs: dict[str, Program], device: str) -> dict[str, float]:
    """Each one's median seconds. Raises if a result is not PyTorch's, or not poolkit's work."""
    expected = programs["PyTorch"]()
    allowed = 2**-6 * float(expected.abs().max())
    for contender, run in programs.items():
        with using(contender, device):
            before = poolkit.stats()
            torch.testing.assert_close(run(), expected, rtol=0, atol=allowed)
            if contender != "PyTorch" and poolkit.stats() == before:
                raise AssertionError(f"{contender} ran no op")
    once = seconds_per_call(programs["PyTorch"], 3, device)
    calls = math.ceil(SAMPLE_SECONDS / once) if device == "cuda" else 1
    samples: dict[str, list[float]] = {contender: [] for contender in programs}
    for _ in range(ROUNDS):
        for contender, run in programs.items():
            with using(contender, device):
                samples[contender].append(seconds_per_call(run, calls, device))
    return {contender: statistics.median(times) for contender, times in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true", help="on the CPU, with no figures")
    device = "cpu" if parser.parse_args().dry_run else "cuda"
    status = 0
    for name, programs in cases(device):
        try:
            times = compare(programs, device)
        except (AssertionError, poolkit.PoolkitError) as error:
            print(f"FAILED {name}: {' '.join(str(error).split())}", flush=True)
            status = 1
            continue
        cells = [f"{c} {1e6 * t:.1f} us" if device == "cuda" else c for c, t in times.items()]
        print(f"PASSED {name}: {', '.join(cells)}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
