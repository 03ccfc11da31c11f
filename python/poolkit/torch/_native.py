"""Runs plans on PyTorch's tensors, threads and streams, through `_core.call`."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from .. import _core
from .._base.dtypes import name_from
from .._base.errors import DeviceError, InvalidArgumentError
from .._plan import Plan
from ._internals import check_version, empty_on_cpu, extension_path

_MAX_RANK = 8
# data_ptr would make a lazy clone copy its memory.
_input_address = getattr(torch.Tensor, "const_data_ptr", torch.Tensor.data_ptr)


class Operand(NamedTuple):
    """All of a tensor but its address."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    device: Any


class _Identical(float):
    """A float that matches a key only if it is the same object, where -0.0 would match 0.0."""

    __hash__ = object.__hash__


_NEGATIVE_ZERO = _Identical(-0.0)


def split(arguments: Sequence[Any]) -> tuple[list[Any], tuple[Any, ...], tuple[Any, ...]]:
    """An op's tensors, the fields of their operands, and its other arguments.

    The last two can be a cache's key. Plain tuples are made sooner than operands.
    """
    tensors, operands = [], []
    others: list[Any] = []
    for argument in arguments:
        if isinstance(argument, torch.Tensor):
            tensors.append(argument)
            operands.append((argument.shape, argument.stride(), argument.dtype, argument.device))
        elif type(argument) is float and math.isnan(argument):
            # A NaN matches a key only if it is the same object.
            others.append(math.nan)
        elif type(argument) is float and argument == 0 and math.copysign(1, argument) < 0:
            others.append(_NEGATIVE_ZERO)
        else:
            others.append(tuple(argument) if type(argument) is list else argument)
    return tensors, tuple(operands), tuple(others)


@functools.cache
def connect() -> _core.TorchRuntime:
    check_version()
    return _core.TorchRuntime(os.fsencode(extension_path()))


def _check_gpu(index: int, op: str | None = None) -> None:
    if reason := _core.why_unavailable(index):
        raise DeviceError(reason, op, "device", value=index)


def check_some_gpu() -> None:
    """Says why, if PyTorch has GPUs and poolkit can use none of them."""
    count = torch.cuda.device_count()
    if count and not _core.cuda_devices():
        _check_gpu(count - 1)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For PyTorch's ops that the program did not ask for. After a fork, more threads may hang."""
    exchange = connect().exchange_team_size
    before = exchange(1)
    try:
        yield
    finally:
        exchange(before)


def _view_of(op: str, operand: Operand) -> _core.View:
    """With a null address."""
    if (rank := len(operand.shape)) > _MAX_RANK:
        raise InvalidArgumentError(f"{op}: rank must be at most {_MAX_RANK} but is {rank}", op)
    device = operand.device.index if operand.device.type == "cuda" else -1
    return _core.View(0, name_from(op, operand.dtype), operand.shape, operand.strides, device)


def _is_misaligned(tensor: Any) -> bool:
    """As one from a buffer or a mapped file may be. PyTorch takes those, and poolkit does not."""
    return tensor is not None and _input_address(tensor) % tensor.element_size() != 0


def _realigned(tensor: Any) -> Any:
    """A copy with the same strides."""
    with one_thread():
        storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def _scratch_on(device: Any, size: int) -> tuple[Any, int]:
    """PyTorch reuses it in the order of the current stream, or keeps it for a captured graph."""
    memory = torch.empty(size, dtype=torch.uint8, device=device)
    return memory, memory.data_ptr()


class Call:
    """A plan for tensors of known shapes and strides, all on one device. Threads may share it.

    The indices of a gradient are taken to be those of its forward op, as autograd's are.
    """

    def __init__(
        self, plan: Plan, inputs: Sequence[Operand], outputs: Sequence[Operand], check: bool
    ) -> None:
        self._runtime = connect()
        self._executor = self._runtime.executor
        self._plan, self._check = plan._native, check
        self._input_views = [_view_of(plan.op, operand) for operand in inputs]
        self._output_views = [_view_of(plan.op, operand) for operand in outputs]
        device = outputs[0].device
        self._gpu = device.index if device.type == "cuda" else None
        self.outputs = outputs
        self._scratch = None
        if self._gpu is not None:
            _check_gpu(self._gpu, plan.op)
            self._scratch = functools.partial(_scratch_on, device)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        """The outputs, queued on the current stream. An input that is only a shape may be None."""
        sources, targets, outputs = [], [], []
        # `zip` and comprehensions would cost a tiny call more than these loops do.
        for index, view in enumerate(self._input_views):
            tensor = inputs[index]
            sources.append(view if tensor is None else view.at(_input_address(tensor)))
        for index, (shape, strides, dtype, device) in enumerate(self.outputs):
            if self._gpu is None:
                output = empty_on_cpu(shape, strides, dtype)
            else:
                output = torch.empty_strided(shape, strides, dtype=dtype, device=device)
            outputs.append(output)
            targets.append(self._output_views[index].at(output.data_ptr()))
        out = targets[0] if len(targets) == 1 else targets
        stream = 0 if self._gpu is None else self._runtime.current_stream(self._gpu)
        try:
            # Keywords would cost a tiny call more.
            _core.call(
                self._plan,
                sources,
                None,
                out,
                self._check,
                None,
                stream,
                self._executor,
                self._scratch,
                True,
            )
        except InvalidArgumentError:
            if not any(map(_is_misaligned, inputs)):
                raise
            return self([_realigned(x) if _is_misaligned(x) else x for x in inputs])
        return outputs
