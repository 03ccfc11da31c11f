"""Puts poolkit's kernels in the place of PyTorch's, and takes them out again.

The kernels are Python functions because PyTorch's C ABI turns every exception into one code. A
call that goes on to the stock kernel, or runs out of memory, would lose its error's class there.
"""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .._base.errors import InvalidArgumentError, UnsupportedError
from . import _compiler, _internals, _native, _stock, _vision
from ._aten import ATEN_OPS, AtenOp, DeclinedError
from ._translate import translator

Kernel = Callable[..., Any]
Server = Callable[[tuple[Any, ...]], Any]
"""From an op's arguments to its results, or to None if the call is for the stock kernel."""

_ABOVE_DEVICES = torch.DispatchKey.BackendSelect

_lock = threading.Lock()
# The registrations that are in force, if any, by the devices that they are for.
_libraries: dict[tuple[str, ...], Any] = {}


def _server(aten: AtenOp) -> Server:
    translate = translator(aten)

    def serve(arguments: tuple[Any, ...]) -> Any:
        tensors, operands, others = _native.split(arguments)
        run = None if _stock.this_thread.is_on_trial else translate(operands, others)
        if run is None:
            return None
        try:
            results = run(tensors)
        except InvalidArgumentError as error:
            # On the CPU it is an index or an address that stock would use without looking. On a
            # GPU it may be memory that only PyTorch's allocator knows to be the device's.
            if tensors[0].is_cpu:
                raise RuntimeError(str(error)) from None
            return None
        except (DeclinedError, MemoryError, torch.OutOfMemoryError, UnsupportedError):
            # Stock needs no scratch.
            return None
        return results[0] if len(results) == 1 else tuple(results)

    return serve


def _device_kernel(serve: Server, stock: Any) -> Kernel:
    def kernel(keyset: Any, *arguments: Any) -> Any:
        with _internals.without_torch_function():
            results = serve(arguments)
        return stock.call_boxed(keyset, *arguments) if results is None else results

    return _internals.untraced(kernel)


def _autograd_kernel(key: str, serve: Server, stock: Any) -> Kernel:
    """A composite op has no derivative, so it is taken whole only where nothing needs one."""

    def kernel(keyset: Any, *arguments: Any) -> Any:
        results = None
        # Tracers, transforms, subclasses and other kinds of tensor see the ops that they expect.
        if _internals.key_below_autograd(keyset) == key:
            with _internals.without_torch_function():
                if not _internals.is_differentiated(arguments[0]):
                    results = serve(arguments)
        return stock.call_boxed(keyset, *arguments) if results is None else results

    return _internals.untraced(kernel)


def _inference_kernel(aten: AtenOp, direct: dict[str, Kernel]) -> Kernel:
    """Takes a composite op where autograd is skipped, just above the devices' own kernels.

    With a kernel at a device's key the op would no longer count as composite, and the compiler and
    `torch.export` would stop decomposing it.
    """
    op = getattr(torch.ops.aten, aten.name).default

    def kernel(keyset: Any, *arguments: Any) -> Any:
        if run := direct.get(_internals.key_below_autograd(keyset)):
            return run(keyset, *arguments)
        return op.redispatch(keyset.remove(_ABOVE_DEVICES), *arguments)

    return _internals.untraced(kernel)


def _kernels_of(aten: AtenOp, keys: tuple[str, ...]) -> dict[str, Kernel]:
    """By dispatch key."""
    serve = _server(aten)
    direct = {key: _device_kernel(serve, _stock.save_kernel(aten.name, key)) for key in keys}
    if not aten.is_composite:
        return direct
    kernels = {_ABOVE_DEVICES.name: _inference_kernel(aten, direct)}
    for key in keys:
        stock = _stock.save_kernel(aten.name, f"Autograd{key}")
        kernels[f"Autograd{key}"] = _autograd_kernel(key, serve, stock)
    return kernels


def _replace_kernels(keys: tuple[str, ...]) -> Any:
    library = torch.library.Library("aten", "IMPL")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for aten in ATEN_OPS:
                for key, kernel in _kernels_of(aten, keys).items():
                    library.impl(aten.name, kernel, key, with_keyset=True, allow_override=True)
    except BaseException:
        _internals.withdraw(library)
        raise
    return library


def _replace_only(keys: tuple[str, ...]) -> None:
    with _lock:
        if keys in _libraries:
            return
        if _libraries:
            _internals.withdraw(_libraries.popitem()[1])
        if keys:
            _libraries[keys] = _replace_kernels(keys)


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
