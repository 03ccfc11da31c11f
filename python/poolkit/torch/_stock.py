"""PyTorch's own kernels, and what they do with each dtype and memory format."""

import functools
import threading
from typing import Any

import torch

from ._aten import AtenOp
from ._formats import dense_strides
from ._native import one_thread

_kernels: dict[tuple[str, str], Any] = {}


class _Thread(threading.local):
    is_on_trial = False
    """Whether the ops that a composite calls must be stock too."""


this_thread = _Thread()


def save_kernel(name: str, key: str) -> Any:
    """The kernel that an op has at a dispatch key, which stays callable once it is overridden."""
    _kernels[name, key] = torch.library.get_kernel(f"aten::{name}", key)
    return _kernels[name, key]


@functools.cache
def trial(aten: AtenOp, dtype: Any, device: Any, channels_last: bool) -> bool | None:
    """Whether the stock kernel's result is channels-last, or None if it refuses such an input.

    Both vary with the op, the device and the release, so the kernel is tried on a tiny tensor.
    """
    key = device.type.upper()
    shape = (2, 8, *[4] * aten.rank)
    strides = dense_strides(shape, 1 if channels_last else None)
    keyset = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    this_thread.is_on_trial = True
    try:
        with one_thread():
            x = torch.empty_strided(shape, strides, dtype=dtype, device=device).zero_()
            result = _kernels[aten.name, key].call_boxed(keyset, x, *aten.trial_arguments())
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:
        return None
    finally:
        this_thread.is_on_trial = False
    return bool((result[0] if aten.returns_indices else result).stride(-1) > 1)
