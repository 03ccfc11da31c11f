"""One compilation by Inductor, with poolkit's pass after the user's own."""

import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._inductor import compile_fx, config, decomposition
from torch._inductor.compile_fx import select_decomp_table
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.virtualized import V

from . import choice, pools
from .rewrite import replace_pools

aten = torch.ops.aten

_SETTING = "joint_custom_post_pass"
_SOURCES = tuple(sorted(map(str, Path(__file__).parent.glob("*.py"))))
# Inductor takes these apart while it traces, before any pass could recognize them.
_DECOMPOSED = (
    aten.max_pool2d_with_indices_backward.default,
    aten.pixel_shuffle.default,
    aten.pixel_unshuffle.default,
)


class _Pass(CustomGraphPass):  # type: ignore[misc]
    def __init__(self, setting: Any) -> None:
        """`setting` is the user's pass, a list of them, or None."""
        passes = setting if isinstance(setting, (list, tuple)) else [setting]
        self._earlier = [earlier for earlier in passes if earlier is not None]

    def __call__(self, graph: Any) -> None:
        for earlier in self._earlier:
            earlier(graph)
        replace_pools(graph, decomposition.decompositions)

    def uuid(self) -> Any:
        """A part of the key of Inductor's caches. None turns them off, as a plain function does."""
        keys = [p.uuid() if isinstance(p, CustomGraphPass) else None for p in self._earlier]
        return (*keys, get_hash_for_files(_SOURCES)) if all(keys) else None


def _decompose_unless_replaced(
    target: Any, decompose: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    pool = pools.read(target, pools.all_arguments(target, args, kwargs))
    return NotImplemented if pool and choice.gains(pool) else decompose(*args, **kwargs)


def _decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(select_decomp_table())
    for target in table.keys() & _DECOMPOSED:
        table[target] = functools.partial(_decompose_unless_replaced, target, table[target])
    return table


def compile_with_poolkit(
    stock: Callable[..., Any], backend: Any, *arguments: Any, **keywords: Any
) -> Any:
    """`stock` is the backend's own `__call__`."""
    if V.aot_compilation is True:
        # That code is for processes without Python, and so without poolkit.
        return stock(backend, *arguments, **keywords)
    backend = copy.copy(backend)
    options = backend.config = backend.config | (keywords.pop("config_patches", None) or {})
    options[_SETTING] = _Pass(options.get(_SETTING, getattr(config, _SETTING)))
    with mock.patch.object(compile_fx, "select_decomp_table", _decompositions):
        return stock(backend, *arguments, **keywords)
