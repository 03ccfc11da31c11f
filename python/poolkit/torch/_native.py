"""Runs plans on PyTorch's tensors, threads and streams, through adapters/torch/call.cc."""

import contextlib
import ctypes
import functools
import math
import os
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from .._base.adapters import load_adapter
from .._base.dtypes import name_from
from .._base.errors import DeviceError, InvalidArgumentError, UnsupportedError
from .._plan import Plan
from ._internals import check_version, empty_on_cpu, extension_path

_MAX_RANK = 8
_OUT_OF_MEMORY = 3
_ERRORS = {1: InvalidArgumentError, 2: UnsupportedError, 4: DeviceError}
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


class _Description(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_int64),
        ("shape", ctypes.c_int64 * _MAX_RANK),
        ("strides", ctypes.c_int64 * _MAX_RANK),
    )


class _Failure(ctypes.Structure):
    _fields_ = (
        ("message", ctypes.c_char_p),
        ("argument", ctypes.c_char_p),
        ("dimension", ctypes.c_int64),
        ("value", ctypes.c_int64),
        ("has_value", ctypes.c_bool),
    )


def _error(adapter: ctypes.CDLL, code: int, op: str | None = None) -> Exception:
    """This thread's last failure."""
    failure = _Failure()
    adapter.poolkit_torch_failure(ctypes.byref(failure))
    message = failure.message.decode(errors="replace")
    if code == _OUT_OF_MEMORY:
        return MemoryError(message)
    dimension = failure.dimension if failure.dimension >= 0 else None
    value = failure.value if failure.has_value else None
    return _ERRORS[code](message, op, failure.argument.decode(), dimension, value)


@functools.cache
def connect() -> ctypes.CDLL:
    """The adapter's library, once it has found PyTorch's functions."""
    check_version()
    adapter = load_adapter("torch")
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    adapter.poolkit_torch_prepare.argtypes = (
        *(ctypes.c_char_p, ctypes.c_int32, ctypes.c_bool),
        *(pointer, size, size, pointer),
    )
    adapter.poolkit_torch_run.argtypes = (pointer, ctypes.c_char_p)
    adapter.poolkit_torch_has_nan.argtypes = (pointer, pointer)
    adapter.poolkit_torch_has_nan.restype = ctypes.c_bool
    adapter.poolkit_torch_release.argtypes = (pointer,)
    adapter.poolkit_torch_release.restype = adapter.poolkit_torch_failure.restype = None
    if code := adapter.poolkit_torch_connect(os.fsencode(extension_path())):
        raise _error(adapter, code)
    return adapter


def check_some_gpu() -> None:
    """Says why, if PyTorch has GPUs and poolkit can use none of them."""
    adapter, code = connect(), 0
    for device in range(torch.cuda.device_count()):
        if not (code := adapter.poolkit_torch_check_cuda(device)):
            return
    if code:
        raise _error(adapter, code)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For PyTorch's ops that the program did not ask for. After a fork, more threads may hang."""
    exchange = connect().poolkit_torch_exchange_team_size
    before = exchange(1)
    try:
        yield
    finally:
        exchange(before)


def _describe(op: str, operand: Operand) -> _Description:
    if (rank := len(operand.shape)) > _MAX_RANK:
        raise InvalidArgumentError(f"{op}: rank must be at most {_MAX_RANK} but is {rank}", op)
    dtype = name_from(op, operand.dtype).encode()
    return _Description(dtype, rank, tuple(operand.shape), operand.strides)


def _is_misaligned(tensor: Any) -> bool:
    """As one from a buffer or a mapped file may be. PyTorch takes those, and poolkit does not."""
    return tensor is not None and _input_address(tensor) % tensor.element_size() != 0


def _realigned(tensor: Any) -> Any:
    """A copy with the same strides."""
    with one_thread():
        storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


class Call:
    """A plan for tensors of known shapes and strides, all on one device. Threads may share it."""

    def __init__(
        self, plan: Plan, inputs: Sequence[Operand], outputs: Sequence[Operand], check: bool
    ) -> None:
        self._adapter = connect()
        self._handle = ctypes.c_void_p()
        self._op = plan.op
        self.outputs = outputs
        tensors = [_describe(plan.op, operand) for operand in (*inputs, *outputs)]
        self._pack = struct.Struct(f"{len(tensors)}P").pack
        device = outputs[0].device
        self._is_on_cpu = device.type == "cpu"
        if code := self._adapter.poolkit_torch_prepare(
            str(plan).encode(),
            device.index if device.type == "cuda" else -1,
            check,
            (_Description * len(tensors))(*tensors),
            len(inputs),
            len(outputs),
            ctypes.byref(self._handle),
        ):
            raise _error(self._adapter, code, plan.op)

    def __del__(self) -> None:
        if handle := getattr(self, "_handle", None):
            self._adapter.poolkit_torch_release(handle)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        """The outputs, queued on the current stream. An input that is only a shape may be None."""
        addresses = [0 if tensor is None else _input_address(tensor) for tensor in inputs]
        outputs = []
        for shape, strides, dtype, device in self.outputs:
            if self._is_on_cpu:
                output = empty_on_cpu(shape, strides, dtype)
            else:
                output = torch.empty_strided(shape, strides, dtype=dtype, device=device)
            outputs.append(output)
            addresses.append(output.data_ptr())
        if code := self._adapter.poolkit_torch_run(self._handle, self._pack(*addresses)):
            if any(map(_is_misaligned, inputs)):
                return self([_realigned(x) if _is_misaligned(x) else x for x in inputs])
            raise _error(self._adapter, code, self._op)
        return outputs

    def has_nan(self, output: Any) -> bool:
        """Of the first output of a run on the CPU."""
        return bool(self._adapter.poolkit_torch_has_nan(self._handle, output.data_ptr()))
