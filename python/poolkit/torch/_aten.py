"""The ATen ops that `enable` replaces, and their arguments in poolkit's terms.

A reader raises `DeclinedError` unless every release of PyTorch accepts the arguments. The stock
kernel then gets the call, so its errors need no copy here.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._base.types import Options

Extents = Sequence[int]


class DeclinedError(Exception):
    """The call is for the stock kernel."""


def require(condition: bool) -> None:
    if not condition:
        raise DeclinedError


def _per_axis(values: Extents, rank: int) -> tuple[int, ...]:
    require(len(values) in (1, rank))
    return tuple(values) * (rank // len(values))


def _windows(rank: int, window: Extents, strides: Extents, padding: Extents) -> Options:
    window, padding = _per_axis(window, rank), _per_axis(padding, rank)
    require(all(amount <= extent // 2 for amount, extent in zip(padding, window, strict=True)))
    return {"window": window, "strides": _per_axis(strides or window, rank), "padding": padding}


# The readers take the input's spatial extents, and then the op's arguments other than tensors. The
# dispatcher leaves out those at the end that have their default.


def _maximum(
    extents: Extents,
    window: Extents,
    strides: Extents = (),
    padding: Extents = (0,),
    dilation: Extents = (1,),
    ceil_mode: bool = False,
) -> Options:
    options = _windows(len(extents), window, strides, padding)
    return options | {"dilation": _per_axis(dilation, len(extents)), "ceil_mode": ceil_mode}


def _average(
    extents: Extents,
    window: Extents,
    strides: Extents = (),
    padding: Extents = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Options:
    options = _windows(len(extents), window, strides, padding)
    if len(extents) == 3:
        require(all(a >= b for a, b in zip(extents, options["window"], strict=True)))
    divisors = {"count_include_pad": count_include_pad} if divisor is None else {"divisor": divisor}
    return options | divisors | {"ceil_mode": ceil_mode}


def _bins(extents: Extents, output_size: Extents) -> Options:
    require(len(output_size) == len(extents))
    return {"output_size": output_size}


def _blocks(extents: Extents, block: int) -> Options:
    return {"block": block, "mode": "CRD"}


class AtenOp(NamedTuple):
    name: str
    op: str
    """poolkit's name for it."""
    rank: int
    """The number of spatial axes."""
    read: Callable[..., Options]
    returns_indices: bool = False
    forward: "AtenOp | None" = None
    """The forward op, if this is a gradient. A gradient's tensors are dy, x and any indices."""
    is_composite: bool = False
    """Whether stock PyTorch builds it from other ops, above autograd."""

    def trial_arguments(self) -> tuple[Any, ...]:
        """Arguments that suit any input of 8 channels and spatial extents of 4."""
        if self.read is _blocks:
            return (2,)
        return ([2] * self.rank,)


def _with_gradient(forward: AtenOp) -> tuple[AtenOp, AtenOp]:
    name, op = f"{forward.name}_backward", f"{forward.op}_grad"
    return forward, AtenOp(name, op, forward.rank, forward.read, forward=forward)


def _all_ops() -> Iterator[AtenOp]:
    # PyTorch builds the other pools of one dimension from those of two, and turns an adaptive
    # average of size 1 into `mean` before it gets here.
    for rank in (2, 3):
        for forward in (
            AtenOp(f"max_pool{rank}d_with_indices", "max_pool", rank, _maximum, True),
            AtenOp(f"avg_pool{rank}d", "avg_pool", rank, _average),
            AtenOp(f"adaptive_max_pool{rank}d", "adaptive_max_pool", rank, _bins, True),
            AtenOp(f"_adaptive_avg_pool{rank}d", "adaptive_avg_pool", rank, _bins),
        ):
            yield from _with_gradient(forward)
    # Stock finds indices even where nothing needs them.
    for rank in (1, 2, 3):
        yield AtenOp(f"max_pool{rank}d", "max_pool", rank, _maximum, is_composite=True)
    yield AtenOp("pixel_shuffle", "depth_to_space", 2, _blocks)
    yield AtenOp("pixel_unshuffle", "space_to_depth", 2, _blocks)


ATEN_OPS = tuple(_all_ops())
