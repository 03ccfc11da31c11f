"""Running a plan on CUDA tensors, in order with the work of the libraries that own them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._base import dlpack
from .._base.errors import PoolkitError, UnsupportedError, copying, refusal
from .._base.operand import INPUTS, PLAIN, POSITIONS, Operand
from . import holds
from .libraries import library_of
from .tensor import CudaView, upload


class _Call:
    """One op on the stream of its model, the input whose library makes the results."""

    def __init__(self, plan: _core.Plan, model: Operand) -> None:
        self.plan, self.op, self.model = plan, plan.op, model
        self.library = library_of(model.source)
        self.device: int = model.array.device
        self.stream: int = model.array.stream

    def allocate(
        self, dtype: str, shape: tuple[int, ...], strides: tuple[int, ...] | None
    ) -> Operand:
        model = self.model
        element = model.array.element if dtype == model.dtype else dlpack.element_of(dtype)
        tensor = self.library.empty(model.source, self.device, shape, strides, element)
        return Operand(library_of(tensor).view(tensor, self.device), dtype, tensor, element[0])

    def result(
        self, dtype: str, shape: tuple[int, ...], strides: tuple[int, ...] | None
    ) -> tuple[Any, Operand]:
        try:
            operand = self.allocate(dtype, shape, strides)
        except MemoryError as error:
            message = f"{self.op}: out of memory on cuda:{self.device} for a result of shape"
            raise MemoryError(f"{message} {list(shape)}") from error
        return operand.source, operand

    def scratch(self, size: int) -> tuple[Any, int]:
        view = self.allocate("uint8", (size,), None).array
        return view, view.address

    def with_lists_uploaded(self, inputs: list[Operand]) -> list[Operand]:
        """A comparison's scalar stays on the host, where the library reads it."""
        inputs = list(inputs)
        for position, (array, dtype, source, _) in enumerate(inputs):
            if array is None or not isinstance(source, (*PLAIN, np.integer)):
                continue
            name = INPUTS[self.op][position].name
            if name not in POSITIONS:
                continue
            if _core.is_capturing(self.device, self.stream):
                message = "must be a CUDA tensor while a graph is captured, since a copy waits"
                raise refusal(self.op, name, message, UnsupportedError)
            with copying(self.op, name):
                inputs[position] = self.allocate(dtype, array.shape, None)
                upload(array, inputs[position].array)
        return inputs

    @contextlib.contextmanager
    def in_order(self, inputs: list[Operand], outputs: list[Operand]) -> Iterator[None]:
        """Orders the work queued inside after earlier work on these tensors, and before later."""
        others: set[int] = set()
        unordered = []
        for position, operand in enumerate(inputs + outputs):
            view = operand.array
            if type(view) is not CudaView or view.device != self.device:
                continue  # The C++ library refuses it if it must be on this device.
            if not view.is_ordered:
                unordered.append(view.owner)
            if view.stream != self.stream and view.stream not in others:
                is_input = position < len(inputs)
                self._wait_for(INPUTS[self.op][position].name if is_input else "out", view)
                others.add(view.stream)
        # DLPack has no way to tell a producer of a write, so only a finished one is safe.
        must_wait = any(type(o.array) is CudaView and not o.array.is_ordered for o in outputs)
        try:
            yield
        except BaseException:
            # Part of the op may be queued.
            with contextlib.suppress(PoolkitError):
                self._signal(others, unordered, must_wait=False)
            raise
        self._signal(others, unordered, must_wait)

    def _wait_for(self, name: str, view: CudaView) -> None:
        if any(_core.is_capturing(self.device, stream) for stream in (self.stream, view.stream)):
            message = "must be on the same stream as the other tensors while a graph is captured"
            raise refusal(self.op, name, message, UnsupportedError)
        _core.order_streams(self.device, view.stream, self.stream)

    def _signal(self, others: set[int], unordered: list[object], must_wait: bool) -> None:
        if must_wait:
            _core.synchronize(self.device, self.stream)
            return
        for stream in others:
            _core.order_streams(self.device, self.stream, stream)
        if unordered:
            holds.hold(_core.record_event(self.device, self.stream), unordered)

    def run(self, inputs: list[Operand], outputs: list[Operand], check: object) -> list[Any]:
        """Allocates the results if there are no `outputs`."""
        is_pair = self.plan.output_count > 1
        out = (outputs if is_pair else outputs[0]) if outputs else None
        scratch = self.scratch if self.library.lends_scratch else None
        with self.in_order(inputs, outputs):
            made = _core.call(
                self.plan, inputs, None, out, check, self.result, self.stream, scratch=scratch
            )
        if outputs:
            return [output.source for output in outputs]
        tensors = made if is_pair else [made]
        return [self.library.adopt(self.op, self.model.source, tensor) for tensor in tensors]


def execute(
    plan: _core.Plan,
    inputs: list[Operand],
    model: Operand,
    outputs: list[Operand],
    check: object,
) -> list[Any]:
    """New results, or the given outputs with the results in them. `model` is on CUDA."""
    call = _Call(plan, model)
    try:
        return call.run(call.with_lists_uploaded(inputs), outputs, check)
    except PoolkitError as error:
        if error.op != call.op:  # A copy or an allocation for the op failed.
            error.args = (f"{call.op}: {str(error).removeprefix(f'{error.op}: ')}",)
            error.op = call.op
        raise
