"""Puts poolkit's ops into the graphs that `torch.compile` hands to Inductor.

Inductor's settings belong to the user and to a single thread, and importing them takes seconds. So
`enable` changes none of them. It wraps the backend, which adds a pass to each compilation's own.
"""

import functools
import sys
import threading
import warnings
from typing import Any

import torch

_enabled = threading.Event()


@functools.cache
def _wrap_backend() -> None:
    # Code that was compiled ahead of time needs the ops, but never meets the backend.
    from . import ops  # noqa: F401, PLC0415

    stock = torch._TorchCompileInductorWrapper.__call__

    @functools.wraps(stock)
    def compile_graph(backend: Any, *arguments: Any, **keywords: Any) -> Any:
        if not _enabled.is_set():
            return stock(backend, *arguments, **keywords)
        try:
            from .inductor import compile_with_poolkit  # noqa: PLC0415
        except (AttributeError, ImportError) as error:
            # `enable` cannot check Inductor's private names without importing it.
            message = f"poolkit cannot serve torch.compile in PyTorch {torch.__version__}: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            return stock(backend, *arguments, **keywords)
        return compile_with_poolkit(stock, backend, *arguments, **keywords)

    torch._TorchCompileInductorWrapper.__call__ = compile_graph


def set_enabled(is_enabled: bool) -> None:
    if is_enabled == _enabled.is_set():
        return
    _wrap_backend()
    if is_enabled:
        _enabled.set()
    else:
        _enabled.clear()
    if "torch._dynamo" in sys.modules:
        # No guard of the code that is compiled by now would notice the change.
        torch._dynamo.reset_code_caches()
