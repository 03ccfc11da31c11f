"""Puts poolkit's kernels in the place of PyTorch's, and takes them out again.

The kernels are Python functions because PyTorch's C ABI turns every exception into one code. A
call that goes on to the stock kernel, or runs out of memory, would lose its error's class there.
"""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .._errors import InvalidArgumentError, UnsupportedError
from . import _internals, _native, _stock
from ._aten import ATEN_OPS, AtenOp
from ._translate import Runner, translator

Kernel = Callable[..., Any]
Finder = Callable[[tuple[Any, ...]], tuple[Runner | None, list[Any]]]

_lock = threading.Lock()
# The registrations of each dispatch key that is replaced.
_libraries: dict[str, Any] = {}


def _finder(aten: AtenOp) -> Finder:
    translate = translator(aten)

    def find(arguments: tuple[Any, ...]) -> tuple[Runner | None, list[Any]]:
        """The call's runner, unless it is for the stock kernel, and its tensors."""
        tensors, operands, others = _native.split(arguments)
        if _stock.this_thread.is_on_trial:
            return None, tensors
        return translate(operands, others), tensors

    return find


def _device_kernel(find: Finder, stock: Any) -> Kernel:
    def kernel(keyset: Any, *arguments: Any) -> Any:
        run, tensors = find(arguments)
        if run is not None:
            try:
                results = run(tensors)
                return results[0] if len(results) == 1 else tuple(results)
            except InvalidArgumentError as error:
                # On the CPU it is an index or an address that stock would use without looking. On a
                # GPU it may be memory that only PyTorch's allocator knows to be the device's.
                if tensors[0].is_cpu:
                    raise RuntimeError(str(error)) from None
            except (MemoryError, UnsupportedError):
                # Stock needs no scratch, and PyTorch's cache may hold all of a GPU's memory.
                pass
        return stock.call_boxed(keyset, *arguments)

    return _internals.untraced(kernel)


def _autograd_kernel(aten: AtenOp, key: str, find: Finder, direct: Kernel, stock: Any) -> Kernel:
    """A composite op has no derivative, so it is taken whole only where nothing needs one."""
    recorded = getattr(torch.ops.aten, aten.recorded_as).default if aten.recorded_as else None

    def kernel(keyset: Any, *arguments: Any) -> Any:
        # Tracers, transforms, subclasses and other kinds of tensor see the ops that they expect.
        if _internals.key_below_autograd(keyset) == key:
            if not _internals.is_differentiated(arguments[0]):
                return direct(keyset, *arguments)
            if recorded is not None and find(arguments)[0] is not None:
                return recorded.redispatch(keyset, *arguments)
        return stock.call_boxed(keyset, *arguments)

    return _internals.untraced(kernel)


def _replace_kernels(key: str) -> Any:
    kernels = []
    for aten in ATEN_OPS:
        find = _finder(aten)
        direct = _device_kernel(find, _stock.save_kernel(aten.name, key))
        if aten.is_composite:
            # First, or another thread could meet a kernel that has no derivative.
            stock = _stock.save_kernel(aten.name, f"Autograd{key}")
            kernel = _autograd_kernel(aten, key, find, direct, stock)
            kernels.append((aten.name, kernel, f"Autograd{key}"))
        kernels.append((aten.name, direct, key))
    library = torch.library.Library("aten", "IMPL")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for name, kernel, dispatch_key in kernels:
                library.impl(name, kernel, dispatch_key, with_keyset=True, allow_override=True)
    except BaseException:
        _internals.withdraw(library)
        raise
    return library


def _replace_only(keys: set[str]) -> None:
    with _lock:
        for key in set(_libraries) - keys:
            _internals.withdraw(_libraries.pop(key))
        for key in keys - set(_libraries):
            _libraries[key] = _replace_kernels(key)


def enable(*, cuda: bool = False) -> None:
    """Runs PyTorch's pools and pixel shuffles on poolkit, forward and backward, in this process.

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
    _replace_only({"CPU", "CUDA"} if cuda and torch.backends.cuda.is_built() else {"CPU"})


def disable() -> None:
    """Gives PyTorch its own kernels back. The functions and modules of poolkit.torch still work."""
    _replace_only(set())
