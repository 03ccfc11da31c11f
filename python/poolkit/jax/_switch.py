"""Puts poolkit's rules in the place of JAX's own, and back.

This is the only module that relies on more than JAX's public API: to fall back on a stock rule, it
has to read the tables of rules.
"""

import dataclasses
import functools
import numbers
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax import lax
from jax.extend.core import primitives
from jax.interpreters import ad, mlir

from .._base.errors import summary_of
from . import _dilated, _runtime, _windows
from ._geometry import PARAMETERS

# A table, a key, and what to put there. None means nothing.
_Entry = tuple[dict[Any, Any], Any, Any]

_lock = threading.Lock()
_stock: list[_Entry] = []
_platforms: list[str] = []


def enable(*, cuda: bool = False) -> None:
    """Runs `lax.reduce_window` for max, min and sum, and its derivatives, on poolkit's kernels.

    What poolkit lacks, or XLA does faster, stays with XLA. Functions that are jitted already
    compile again. It may be called again, and the last call counts.

    Args:
        cuda: Whether to do so on CUDA devices as well as the CPU, if poolkit can use them.

    Raises:
        UnsupportedError: poolkit cannot serve this release of JAX, which is then left as it was.
    """
    _runtime.prepare()
    _switch_to(["cpu", "cuda"] if cuda else ["cpu"])


def disable() -> None:
    """Undoes `enable`. The other functions of `poolkit.jax` work either way."""
    _switch_to([])


def _switch_to(platforms: list[str]) -> None:
    with _lock:
        if platforms == _platforms:
            return
        _put(_stock)
        _stock.clear()
        _platforms.clear()
        try:
            entries = list(_entries_for(platforms)) if platforms else []
        except (AttributeError, KeyError, TypeError) as error:
            reason = f"its rules for reduce_window have changed ({summary_of(error)})"
            raise _runtime.unserved(reason) from error
        _stock.extend((table, key, table.get(key)) for table, key, _ in entries)
        _put(entries)
        _platforms.extend(platforms)
        jax.clear_caches()


def _put(entries: list[_Entry]) -> None:
    for table, key, value in entries:
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value


def _entries_for(platforms: list[str]) -> Iterator[_Entry]:
    _dilated.define()
    rules = {getattr(primitives, name): rule for name, rule in _windows.RULES.items()}
    rules[_dilated.primitive] = _windows.select_and_scatter_add
    for primitive, rule in rules.items():
        for platform in platforms:
            table = mlir._platform_specific_lowerings[platform]
            stock = table.get(primitive) or mlir._lowerings[primitive]
            ours = functools.partial(_lower, platform, rule, stock.rule)
            yield table, primitive, dataclasses.replace(stock, rule=ours)

    transposes = ad.primitive_transposes
    for primitive, rule in (
        (lax.reduce_window_sum_p, _windows.transpose_sum),
        (lax.select_and_gather_add_p, _dilated.transpose_gather),
    ):
        yield transposes, primitive, functools.partial(rule, transposes[primitive])

    scatter = lax.select_and_scatter_add_p
    checked = functools.partial(_check_then, scatter.abstract_eval)
    yield vars(scatter), "abstract_eval", checked


def _lower(
    platform: str,
    rule: Callable[..., Any],
    stock: Callable[..., Any],
    context: Any,
    /,
    *operands: Any,
    **parameters: Any,
) -> Any:
    declines = (
        # An exported program must run where there is no poolkit.
        context.module_context.lowering_parameters.for_export
        or not parameters.keys() <= PARAMETERS
        or (platform == "cuda" and _runtime.why_not_cuda())
    )
    results = None if declines else rule(context, *operands, **parameters)
    return results or stock(context, *operands, **parameters)


def _check_then(stock: Callable[..., Any], /, *avals: Any, **parameters: Any) -> Any:
    """JAX refuses these while it traces the other window primitives, but not this one."""
    for name in ("window_dimensions", "window_strides"):
        if any(isinstance(value, numbers.Integral) and value < 1 for value in parameters[name]):
            raise TypeError(
                f"select_and_scatter_add {name} must have every element be strictly positive, "
                f"got {parameters[name]}."
            )
    return stock(*avals, **parameters)
