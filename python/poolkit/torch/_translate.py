"""Turns a call of an ATen op into one of poolkit's, with the outputs that stock would give."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _core
from .._base.errors import PoolkitError
from .._base.types import Options
from .._plan import plan
from ._aten import AtenOp, DeclinedError, require
from ._formats import dense_strides, looks_channels_last
from ._internals import count_tensors
from ._native import Call, Operand
from ._stock import trial

Runner = Callable[[Sequence[Any]], list[Any]]
"""Takes the ATen op's tensors, in its order, and gives its results or raises `DeclinedError`."""


def _is_row_major(x: Operand) -> bool:
    pairs = zip(x.shape, x.strides, dense_strides(x.shape), strict=True)
    return all(extent == 1 or stride == dense for extent, stride, dense in pairs)


def _layout(aten: AtenOp, x: Operand) -> str:
    require(len(x.shape) - aten.rank in (1, 2))
    # Only a batch may be empty.
    require(0 not in x.shape[-aten.rank - 1 :])
    return ("NC" + "DHW"[-aten.rank :])[-len(x.shape) :]


def _innermost_axis(aten: AtenOp, x: Operand) -> int | None:
    """The axis that stock moves to the inside of its results: the channels, or none."""
    is_batch = len(x.shape) == aten.rank + 2
    if not is_batch and aten.rank == 3:
        # Stock takes some of these for channels-last pictures or volumes, or refuses them.
        require(x.strides[-1] == 1 and not looks_channels_last(x.shape, x.strides))
        require(x.strides[0] > 1 or _is_row_major(x))
    channels_last = is_batch and looks_channels_last(x.shape, x.strides)
    # A gradient follows its forward op in both respects.
    keeps_format = trial(aten.forward or aten, x.dtype, x.device, channels_last)
    require(keeps_format is not None)
    return 1 if keeps_format and channels_last else None


def _may_miss_input(aten: AtenOp, x: Operand, options: Options) -> bool:
    """Whether a dilated window may miss the input. Stock then gives an index outside the window."""
    if "dilation" not in options:
        return False
    axes = zip(x.shape[-aten.rank :], options["dilation"], options["padding"], strict=True)
    return any(extent < dilation and padding > 0 for extent, dilation, padding in axes)


def _forward(aten: AtenOp, x: Operand, arguments: Sequence[Any]) -> Call:
    layout = _layout(aten, x)
    options = aten.read(x.shape[-aten.rank :], *arguments)
    require(not _may_miss_input(aten, x, options))
    if aten.returns_indices:
        options["return_indices"] = True
    planned = plan(aten.op, x.shape, x.dtype, layout=layout, **options)
    shape = planned.output_shape
    require(0 not in shape[-aten.rank :])
    y = Operand(shape, dense_strides(shape, _innermost_axis(aten, x)), x.dtype, x.device)
    outputs = [y, y._replace(dtype=torch.int64)] if aten.returns_indices else [y]
    return Call(planned, [x], outputs, check=False)


def _gradient(aten: AtenOp, tensors: Sequence[Operand], arguments: Sequence[Any]) -> Runner:
    dy, x, *indices = tensors
    layout = _layout(aten, x)
    require(dy.dtype == x.dtype and x.dtype.is_floating_point)
    require(all(index.dtype == torch.int64 and index.shape == dy.shape for index in indices))
    # The gradient of an adaptive pool has its output size from dy.
    options = aten.read(x.shape[-aten.rank :], *(arguments or [dy.shape[-aten.rank :]]))
    planned = plan(aten.op, x.shape, x.dtype, layout=layout, **options)
    require(planned.forward_shape == dy.shape and 0 not in dy.shape[-aten.rank :])
    dx = x._replace(strides=dense_strides(x.shape, _innermost_axis(aten, x)))
    # On a GPU the check of the indices would wait for the stream. An index outside its window may
    # be outside the input too. It is skipped, where stock would write out of bounds.
    check = x.device.type == "cpu" and not _may_miss_input(aten, x, options)
    call = Call(planned, [x, dy, *indices] if indices else [dy], [dx], check)
    if indices:
        return lambda given: call([None, given[0], given[2]])
    return lambda given: call(given[:1])


def _without_nans(call: Call) -> Runner:
    """Among several NaNs stock's index is that of the last, and poolkit's that of the first."""

    def run(tensors: Sequence[Any]) -> list[Any]:
        results = call(tensors)
        require(not call.has_nan(results[0]))
        return results

    return run


def _folded_shuffle(aten: AtenOp, x: Operand, arguments: Sequence[Any]) -> Runner:
    """A shuffle with several batch axes."""
    require(_is_row_major(x) and not (len(x.shape) == 5 and looks_channels_last(*x[:2])))
    batch = x.shape[:-3]
    shape = (math.prod(batch), *x.shape[-3:])
    call = _forward(aten, x._replace(shape=shape, strides=dense_strides(shape)), arguments)
    (y,) = call.outputs
    unfolded = (*batch, *y.shape[1:])
    call.outputs = [y._replace(shape=unfolded, strides=dense_strides(unfolded))]
    return call


def _translate(aten: AtenOp, tensors: Sequence[Operand], arguments: Sequence[Any]) -> Runner:
    x = tensors[0]
    require(all(tensor.device == x.device for tensor in tensors))
    # PyTorch truncates the averages of integers, and poolkit rounds them.
    require(x.dtype.is_floating_point or _core.ops[aten.op].reduction != "average")
    if aten.forward:
        return _gradient(aten, tensors, arguments)
    if aten.name.startswith("pixel") and len(x.shape) > 4:
        return _folded_shuffle(aten, x, arguments)
    call = _forward(aten, x, arguments)
    # On a GPU the search for a NaN would wait for the stream.
    if aten.returns_indices and x.dtype.is_floating_point and x.device.type == "cpu":
        return _without_nans(call)
    return call


def translator(aten: AtenOp) -> Callable[..., Runner | None]:
    """A cached function from a call's tensors and other arguments to its runner, or to None.

    Tensors come as the fields of an `Operand`, and lists as tuples.
    """
    tensor_count = count_tensors(getattr(torch.ops.aten, aten.name).default)

    @functools.lru_cache(maxsize=256)
    def translate(tensors: tuple[Any, ...], arguments: tuple[Any, ...]) -> Runner | None:
        try:
            # An undefined tensor comes as None.
            require(len(tensors) == tensor_count)
            return _translate(aten, [Operand(*fields) for fields in tensors], arguments)
        except (DeclinedError, PoolkitError):
            return None

    return translate
