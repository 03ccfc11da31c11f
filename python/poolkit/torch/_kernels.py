"""Connects the native kernels for ATen's ops, in binding/torch, and defines the ops they call."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from .. import _core
from .._base.errors import UnsupportedError
from . import _internals, _native


def _widen_indices(
    taps: Any,
    x: Any,
    window: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> Any:
    """From a max pool's compact indices to PyTorch's, which are positions in a plane of `x`."""
    with _internals.without_torch_function():
        rest, indices, pitch = taps.long(), 0, 1
        for axis in range(-1, -len(window) - 1, -1):
            starts = torch.arange(taps.shape[axis], device=taps.device) * strides[axis]
            starts = (starts - padding[axis]).view(-1, *[1] * (-1 - axis))
            indices = (rest % window[axis] * dilation[axis] + starts) * pitch + indices
            rest, pitch = rest // window[axis], pitch * x.shape[axis]
        return indices


def _reraise() -> None:
    _core.TorchKernels.reraise()


@functools.cache
def _private_ops() -> Any:
    """They last as long as the result does."""
    library, key = torch.library.Library("poolkit_private", "DEF"), "CompositeImplicitAutograd"
    lists = "int[] window, int[] strides, int[] padding, int[] dilation"
    library.define(f"widen_indices(Tensor taps, Tensor x, {lists}) -> Tensor")
    library.impl("widen_indices", _internals.untraced(_widen_indices), key)
    library.define("reraise() -> ()")
    # PyTorch warns of the first kernel that is overridden, and of no other. It would print a
    # warning from native code straight to the standard error, so this one comes first.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for _ in range(2):
            library.impl("reraise", _internals.untraced(_reraise), key, allow_override=True)
    return library


def check_signatures() -> None:
    """A native kernel would misread any other arguments than it expects."""
    for name, expected in _core.TorchKernels.signatures().items():
        if (found := _internals.signature_of(name)) != expected:
            raise UnsupportedError(
                f"poolkit.torch cannot serve PyTorch {torch.__version__}: "
                f"its {name} is ({found}), and not ({expected})"
            )


@functools.cache
def connect() -> _core.TorchKernels:
    runtime = _native.connect()
    check_signatures()
    _private_ops()
    cpu, cuda = _internals.key_bits("CPU"), _internals.key_bits("CUDA")
    above = _internals.key_bits("AutogradCPU", "ADInplaceOrView", "BackendSelect") & ~cpu
    return _core.TorchKernels(runtime, _internals.key_number, cpu, cuda, above)
