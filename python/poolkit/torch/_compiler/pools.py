"""Reads the pools of an ATen graph in poolkit's terms. Tracing has checked their arguments."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch._inductor import inductor_prims
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols, statically_known_true

from ..._base.types import Options

aten = torch.ops.aten

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _targets() -> Iterator[tuple[Any, tuple[str, int | None]]]:
    for rank in (2, 3):
        for name, op in (
            (f"max_pool{rank}d_with_indices", "max_pool"),
            (f"avg_pool{rank}d", "avg_pool"),
            (f"_adaptive_avg_pool{rank}d", "adaptive_avg_pool"),
        ):
            yield getattr(aten, name).default, (op, rank)
            yield getattr(aten, f"{name}_backward").default, (f"{op}_grad", rank)
    # Inductor has turned small max pools into this op, of any rank, before a pass sees them.
    yield inductor_prims._low_memory_max_pool_with_offsets, ("max_pool", None)
    yield aten.pixel_shuffle.default, ("depth_to_space", 2)
    yield aten.pixel_unshuffle.default, ("space_to_depth", 2)


TARGETS = dict(_targets())
"""poolkit's op and the number of spatial axes, for each op that a graph may hold."""


class Pool(NamedTuple):
    op: str
    options: Options
    x: Any
    """A fake tensor: the input of the forward op, for a gradient too."""
    bins: Sequence[Any] = ()
    """The output size of an adaptive pool."""

    @property
    def is_gradient(self) -> bool:
        return self.op.endswith("_grad")

    @property
    def taps(self) -> int:
        """The number of elements in a window."""
        return math.prod(self.options["window"])


def _per_axis(values: int | Sequence[int], rank: int) -> list[int]:
    values = [values] if isinstance(values, int) else list(values)
    return values * (rank // len(values))


def _window_options(
    op: str, rank: int, kernel_size: Any, stride: Any = (), padding: Any = 0, *others: Any
) -> Options:
    options: Options = {
        "window": _per_axis(kernel_size, rank),
        "strides": _per_axis(stride or kernel_size, rank),
        "padding": _per_axis(padding, rank),
    }
    if op.startswith("max"):
        dilation, ceil_mode, *_ = others
        return options | {"dilation": _per_axis(dilation, rank), "ceil_mode": ceil_mode}
    ceil_mode, count_include_pad, divisor = others
    divisors = {"count_include_pad": count_include_pad} if divisor is None else {"divisor": divisor}
    return options | divisors | {"ceil_mode": ceil_mode}


def all_arguments(target: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """In the order of the schema, with its defaults."""
    rest = target._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]


def _may_miss_input(pool: Pool) -> bool:
    """Whether a dilated window may hold only padding. Its index would not be PyTorch's."""
    dilation, padding = (pool.options.get(name, ()) for name in ("dilation", "padding"))
    axes = zip(reversed(pool.x.shape), reversed(dilation), reversed(padding), strict=False)
    return any(
        step > 1 and amount > 0 and not statically_known_true(extent >= step)
        for extent, step, amount in axes
    )


def read(target: Any, arguments: Sequence[Any]) -> Pool | None:
    """From all the arguments of one of `TARGETS`, as fakes. None if poolkit cannot stand in."""
    op, rank = TARGETS[target]
    x, *others = arguments[1:] if op.endswith("_grad") else arguments
    rank = rank or len(others[0])
    dtypes = _FLOATS if "avg" in op else _FLOATS + _INTEGERS
    # Without an example of the extents there is no telling what is faster.
    if x.device.type != "cpu" or x.dtype not in dtypes or has_free_unbacked_symbols(arguments):
        return None
    if x.dim() - rank not in (1, 2):
        return None
    options: Options = {"layout": ("NC" + "DHW"[-rank:])[-x.dim() :]}
    if op.startswith("adaptive"):
        return Pool(op, options, x, others[0] if others else arguments[0].shape[-rank:])
    if any(isinstance(value, torch.SymInt) for value in torch.utils._pytree.tree_leaves(others)):
        return None
    if "pool" not in op:
        return Pool(op, options | {"block": others[0], "mode": "CRD"}, x)
    pool = Pool(op, options | _window_options(op, rank, *others), x)
    return None if _may_miss_input(pool) else pool
