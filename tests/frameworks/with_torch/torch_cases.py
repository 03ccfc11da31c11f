"""What the tests of the PyTorch adapter share."""

import contextlib
from collections import Counter

import numpy as np
import torch

import poolkit
import poolkit.torch
from poolkit import _core

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-12, torch.float16: 2e-3, torch.bfloat16: 2e-2}

# Test files run side by side, and OpenMP's idle threads spin. The tests of threads ask for more.
torch.set_num_threads(1)


@contextlib.contextmanager
def counting():
    """Gives the runs of each op within the block, once it has ended."""
    runs, before = Counter(), poolkit.stats()
    yield runs
    runs.update(poolkit.stats() - before)


@contextlib.contextmanager
def enabled(device="cpu", serves_all=True):
    """Likewise, with poolkit enabled, and by default taking even what stock does as fast."""
    _core.TorchKernels.set_serves_all(serves_all)
    poolkit.torch.enable(cuda=device != "cpu")
    try:
        with counting() as runs:
            yield runs
    finally:
        poolkit.torch.disable()
        _core.TorchKernels.set_serves_all(False)


def normal(*shape, seed=0, dtype=torch.float64, device="cpu"):
    values = np.random.default_rng(seed).standard_normal(shape)
    return torch.from_numpy(values).to(device, dtype)


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def arranged(x, random):
    """The same values in some memory order, perhaps with gaps."""
    order = random.choice(["rows", "channels", "any"], p=[0.4, 0.4, 0.2])
    axes = list(range(x.dim()))
    if order != "rows":
        axes = [0, *axes[2:], 1] if order == "channels" else random.permutation(axes).tolist()
    moved = x.permute(axes)
    gap = int(random.choice([0, 0, 0, 3]))
    memory = x.new_zeros(*moved.shape[:-1], moved.shape[-1] + gap)[..., gap:]
    return memory.copy_(moved).permute(np.argsort(axes).tolist())


def format_of(tensor):
    """Views and `mean` give axes of extent 1, and empty tensors, strides that vary by release."""
    strides = [s for s, extent in zip(tensor.stride(), tensor.shape, strict=True) if extent > 1]
    return tensor.dtype, tensor.device, tensor.shape, strides if tensor.numel() else None


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def assert_close(found, expected, dtype=None):
    """To the precision of `dtype`, or else of `found`. Integers must be equal."""
    for a, b in zip(as_tuple(found), as_tuple(expected), strict=True):
        tolerance = TOLERANCE.get(dtype or a.dtype, 0)
        a, b = a.detach().cpu(), b.detach().cpu()  # noqa: PLW2901
        torch.testing.assert_close(a.to(b.dtype), b, rtol=tolerance, atol=tolerance, equal_nan=True)
