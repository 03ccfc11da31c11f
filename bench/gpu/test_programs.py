"""Times programs in PyTorch on a GPU, with its own pools and with poolkit's, Python included.

Small batches show what a call costs the host. A pool between convolutions shows whether a faster
kernel makes a network faster.
"""

import contextlib
import functools
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import pytest
import torch
from torch import nn

import poolkit
import poolkit.torch
from poolkit import _core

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


def step(forward: Program, source: Any) -> Any:
    """The forward pass, and the backward pass to `source`."""
    y = forward()
    return torch.autograd.grad(y, source, y.detach())[0]


@contextlib.contextmanager
def using(contender: str, device: str) -> Iterator[None]:
    if contender == ADAPTER:
        # As on CUDA. A rehearsal's small tensors would otherwise be left to stock.
        _core.TorchKernels.set_serves_all(True)
        poolkit.torch.enable(cuda=device == "cuda")
    try:
        yield
    finally:
        poolkit.torch.disable()


def seconds_per_call(run: Program, calls: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def compare(device: str, record: Any, stock: Program, **others: Program) -> None:
    """Records the median microseconds of `stock`, of the same on the adapter, and of the others."""
    programs = {"PyTorch": stock, ADAPTER: stock} | others
    expected = stock()
    allowed = 2**-6 * float(expected.abs().max())
    for contender, run in programs.items():
        with using(contender, device):
            before = poolkit.stats()
            torch.testing.assert_close(run(), expected, rtol=0, atol=allowed)
            assert (poolkit.stats() == before) == (contender == "PyTorch"), contender
    if device == "cpu":
        return
    calls = math.ceil(SAMPLE_SECONDS / seconds_per_call(stock, 3))
    samples: dict[str, list[float]] = {contender: [] for contender in programs}
    for contender in [*programs] * ROUNDS:
        with using(contender, device):
            samples[contender].append(seconds_per_call(programs[contender], calls))
    for contender, seconds in samples.items():
        record(contender, round(1e6 * statistics.median(seconds), 1))


@pytest.mark.parametrize("mode", ["inference", "training"])
@pytest.mark.parametrize("name", SMALL)
def test_small_batch(name: str, mode: str, device: str, record_property: Any) -> None:
    layer, shape, function, options = SMALL[name]
    x = torch.randn(shape, device=device, requires_grad=mode == "training")
    if mode == "training":
        compare(device, record_property, lambda: step(lambda: layer(x), x))
    else:
        direct = functools.partial(function, x, *options, layout="NCHW")
        compare(device, record_property, lambda: layer(x), poolkit=direct)


@pytest.mark.parametrize("mode", ["inference", "training"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("name", BETWEEN)
def test_between(name: str, layout: str, mode: str, device: str, record_property: Any) -> None:
    layers, shape = BETWEEN[name]
    order = torch.channels_last if layout == "NHWC" else torch.contiguous_format
    x = torch.randn(shape if device == "cuda" else (1, shape[1], 8, 8), device=device)
    model = nn.Sequential(*layers).to(device, memory_format=order)
    mixed = torch.autocast(device, torch.bfloat16)(model.forward)
    forward = functools.partial(mixed, x.to(memory_format=order))
    if mode == "training":
        compare(device, record_property, lambda: step(forward, model[0].weight))
    else:
        compare(device, record_property, torch.no_grad()(forward))
