"""Running a plan on CUDA tensors, in order with the work of the libraries that own them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _arrays, _core, _cuda_holds, _dlpack, _foreign, _outputs
from ._arrays import Operand
from ._cuda_libraries import library_of
from ._cuda_tensor import CudaView, upload
from ._errors import PoolkitError, UnsupportedError, copying, refusal
from ._lists import PLAIN, POSITIONS


class _Call:
    """One op on the stream of its model, the input whose library makes the results."""

    def __init__(self, plan: _core.Plan, model: Operand) -> None:
        self.plan, self.op, self.model = plan, plan.op, model
        self.library = library_of(model.source)
        self.device: int = model.array.device
        self.stream: int = model.array.stream

    def allocate(
        self, dtype: str, shape: tuple[int, ...], steps: tuple[int, ...] | None
    ) -> Operand:
        model = self.model
        element = model.array.element if dtype == model.dtype else _dlpack.element_of(dtype)
        tensor = self.library.empty(model.source, self.device, shape, steps, element)
        return Operand(library_of(tensor).view(tensor, self.device), dtype, tensor, element[0])

    def result(self, dtype: str, shape: tuple[int, ...], steps: tuple[int, ...] | None) -> Operand:
        try:
            return self.allocate(dtype, shape, steps)
        except MemoryError as error:
            message = f"{self.op}: out of memory on cuda:{self.device} for a result of shape"
            raise MemoryError(f"{message} {list(shape)}") from error

    def with_lists_uploaded(self, inputs: list[Operand]) -> list[Operand]:
        """A comparison's scalar stays on the host, where the library reads it."""
        inputs = list(inputs)
        for position, (array, dtype, source, _) in enumerate(inputs):
            if array is None or not isinstance(source, (*PLAIN, np.integer)):
                continue
            name = _arrays.input_name(self.plan, position)
            if name not in POSITIONS:
                continue
            if _core.is_capturing(self.device, self.stream):
                complaint = "must be a CUDA tensor while a graph is captured, since a copy waits"
                raise refusal(self.op, name, complaint, UnsupportedError)
            with copying(self.op, name):
                inputs[position] = self.allocate(dtype, array.shape, None)
                upload(array, inputs[position].array)
        return inputs

    @contextlib.contextmanager
    def in_order(self, inputs: list[Operand], outputs: list[Operand]) -> Iterator[None]:
        """Puts what is queued inside after these tensors' earlier work, and before their later."""
        others: set[int] = set()
        unordered = []
        for position, operand in enumerate(inputs + outputs):
            view = operand.array
            if type(view) is not CudaView or view.device != self.device:
                continue  # If it may not be elsewhere, the library says so.
            if not view.is_ordered:
                unordered.append(view.owner)
            if view.stream != self.stream and view.stream not in others:
                is_input = position < len(inputs)
                self._follow(_arrays.input_name(self.plan, position) if is_input else "out", view)
                others.add(view.stream)
        # DLPack has no way to tell a producer of a write, so only a finished one is safe.
        must_wait = any(type(o.array) is CudaView and not o.array.is_ordered for o in outputs)
        try:
            yield
        except BaseException:
            # Part of the op may be queued.
            with contextlib.suppress(PoolkitError):
                self._lead(others, unordered, must_wait=False)
            raise
        self._lead(others, unordered, must_wait)

    def _follow(self, name: str, view: CudaView) -> None:
        if any(_core.is_capturing(self.device, stream) for stream in (self.stream, view.stream)):
            complaint = "must be on the same stream as the other tensors while a graph is captured"
            raise refusal(self.op, name, complaint, UnsupportedError)
        _core.order_streams(self.device, view.stream, self.stream)

    def _lead(self, others: set[int], unordered: list[object], must_wait: bool) -> None:
        if must_wait:
            _core.synchronize(self.device, self.stream)
            return
        for stream in others:
            _core.order_streams(self.device, self.stream, stream)
        if unordered:
            _cuda_holds.hold(_core.record_event(self.device, self.stream), unordered)

    def run(self, inputs: list[Operand], check: object) -> list[Any]:
        with self.in_order(inputs, []):
            described = self.plan.describe_outputs(inputs, self.stream)
            outputs = [self.result(*description) for description in described]
            self.plan.run(inputs, outputs, check, self.stream)
        return [self.library.adopt(self.op, self.model.source, o.source) for o in outputs]

    def run_into(self, inputs: list[Operand], given: tuple[Any, ...], check: object) -> None:
        outputs = [_outputs.destination_on_cuda(self.op, value, self.model) for value in given]
        with self.in_order(inputs, outputs):
            self.plan.run(inputs, outputs, check, self.stream)
        for value in given:
            _foreign.note_written(value)


def execute(
    plan: _core.Plan,
    inputs: list[Operand],
    model: Operand,
    given: tuple[Any, ...] | None,
    check: object,
) -> list[Any]:
    """The results, or the `given` tensors with the results in them. Some input is on CUDA."""
    if type(model.array) is not CudaView:
        # This refuses all but one element of the host in a comparison.
        plan.describe_outputs(inputs, 0)
        model = next(operand for operand in inputs if type(operand.array) is CudaView)
    call = _Call(plan, model)
    try:
        inputs = call.with_lists_uploaded(inputs)
        if given is None:
            return call.run(inputs, check)
        call.run_into(inputs, given, check)
    except PoolkitError as error:
        if error.op != call.op:  # A step that served the op, such as a copy.
            error.args = (f"{call.op}: {str(error).removeprefix(f'{error.op}: ')}",)
            error.op = call.op
        raise
    return list(given)
