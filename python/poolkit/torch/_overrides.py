"""Puts poolkit's kernels in the place of PyTorch's, and takes them out again."""

import threading

import torch

from . import _compiler, _internals, _kernels, _native, _vision

_lock = threading.Lock()


def _replace_only(keys: tuple[str, ...]) -> None:
    with _lock:
        if keys or _kernels.connect.cache_info().currsize:
            _kernels.connect().replace("CPU" in keys, "CUDA" in keys)


def _follow_kernels(is_enabled: bool) -> None:
    _vision.set_enabled(is_enabled)
    _compiler.set_enabled(is_enabled)
    _internals.forget_python_dispatch()


def enable(*, cuda: bool = False) -> None:
    """Runs PyTorch's pools and pixel shuffles on poolkit, forward and backward, in this process.

    That includes `torch.compile`, where it is faster, and torchvision's `roi_align`.

    It may be called again, and the last call counts. No other thread may be running those ops.

    Args:
        cuda: Whether to replace the CUDA kernels as well as the CPU's. Without a GPU it has no
            effect.

    Raises:
        UnsupportedError: This release of PyTorch cannot be served.
        DeviceError: `cuda` is set, and poolkit can use none of PyTorch's GPUs.
    """
    _internals.check_version()
    _native.connect()
    if cuda:
        _native.check_some_gpu()
    _replace_only(("CPU", "CUDA") if cuda and torch.cuda.device_count() else ("CPU",))
    _follow_kernels(is_enabled=True)


def disable() -> None:
    """Gives PyTorch its own kernels back. The functions and modules of poolkit.torch still work."""
    _replace_only(())
    _follow_kernels(is_enabled=False)
