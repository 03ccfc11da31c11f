"""Running a plan into new arrays, or into the caller's."""

from typing import Any

import numpy as np

from . import _arrays, _core, _cuda_execute, _foreign, _op_nodes, _outputs, _overlap
from ._arrays import Operand
from ._cuda_tensor import CudaView
from ._errors import PoolkitError, refusal
from ._types import InputShape, Options, Shape
from ._value import Value

_SCALARS = (int, float, complex, np.generic)


def call(
    op: str,
    shape: InputShape,
    dtype: str,
    options: Options,
    inputs: list[Operand],
    out: Any,
    name: str | None,
    check: object = True,
    other_shape: Shape | None = None,
) -> Any:
    """Plans a problem and runs it once. If any argument is a value of a graph, adds a node."""
    try:
        for operand in inputs:
            if type(operand.array) is Value:
                break
        else:
            return execute(_core.plan(op, shape, dtype, options, other_shape), inputs, out, check)
    except PoolkitError as error:
        # Planning refuses a value as a shape or an option, so arrays need not wait for that search.
        if _op_nodes.graph_of(shape, options, inputs) is None:
            _name_dtypes(error, inputs)
            raise
    return _op_nodes.add_op(op, shape, dtype, options, inputs, out, check, name)


def _name_dtypes(error: PoolkitError, inputs: list[Operand]) -> None:
    """The library knows some types only by their size, which the caller would not recognize."""
    own_names = {
        operand.dtype: str(operand.source.dtype)
        for operand in inputs
        if operand.dtype.startswith("bytes") and hasattr(operand.source, "dtype")
    }
    error.args = (" ".join(own_names.get(word, word) for word in str(error).split(" ")),)


def execute(plan: _core.Plan, inputs: list[Operand], out: Any, check: object = True) -> Any:
    """Runs `plan`. The library says what dtype, shape and memory order a new result has."""
    op = plan.op
    model = inputs[0] if len(inputs) == 1 else _model_of(plan, inputs)
    for operand in inputs:
        if type(operand.array) is CudaView:
            return _execute_on_cuda(plan, inputs, model, out, check)
    if out is not None:
        return _execute_into(plan, inputs, model, out, check)

    outputs = []
    for dtype, shape, steps in plan.describe_outputs(inputs, 0):
        like = model if dtype == model.dtype else _outputs.retyped(model, dtype)
        outputs.append(_outputs.allocate(op, shape, steps, like))
    plan.run(inputs, outputs, check, 0)
    if len(outputs) == 1:
        return _outputs.result_of(op, outputs[0])
    return tuple(_outputs.result_of(op, output) for output in outputs)


def _model_of(plan: _core.Plan, inputs: list[Operand]) -> Operand:
    """The input that gives results their kind.

    It is the first, unless that is a shape, a stand-in of another type, or a comparison's scalar.
    """
    first, second = inputs[0], inputs[1]
    if first.dtype != second.dtype:
        return second if first.array is None or second.dtype == plan.dtype else first
    is_scalar = isinstance(first.source, _SCALARS)
    return second if is_scalar and _core.other_input_of(plan.op) == "b" else first


def reads_only_shape(plan: _core.Plan, has_indices: bool) -> bool:
    """Whether the values of the plan's `x` play no part."""
    return has_indices or (plan.op == "roi_align_grad" and plan.options["mode"] == "avg")


def _has_stand_in(plan: _core.Plan, inputs: list[Operand]) -> bool:
    return reads_only_shape(plan, has_indices=len(inputs) > len(plan.inputs))


def _destinations_in(plan: _core.Plan, out: Any) -> tuple[Any, ...]:
    if plan.output_count == 1:
        return (out,)
    if not (isinstance(out, tuple | list) and len(out) == 2):
        raise refusal(plan.op, "out", "must be a pair of values and indices with return_indices")
    return tuple(out)


def _execute_on_cuda(
    plan: _core.Plan, inputs: list[Operand], model: Operand, out: Any, check: object
) -> Any:
    devices = {o.array.device if type(o.array) is CudaView else None for o in inputs[:2]}
    x = inputs[0].array
    if len(devices) > 1 and x is not None and _has_stand_in(plan, inputs):
        # It may be anywhere, so it has no say in the device or in the result's kind.
        return execute(plan, [Operand(None, "", x.shape), *inputs[1:]], out, check)
    given = None if out is None else _destinations_in(plan, out)
    results = _cuda_execute.execute(plan, inputs, model, given, check)
    return results[0] if len(results) == 1 else tuple(results)


def _check_overlap(plan: _core.Plan, inputs: list[Operand], outputs: list[Operand]) -> None:
    others = [
        (_arrays.input_name(plan, position), operand.array)
        for position, operand in enumerate(inputs)
        if position > 0 or not _has_stand_in(plan, inputs)
    ]
    for output in outputs:
        _overlap.check_apart(plan.op, output.array, others)
        others.append(("the other output", output.array))


def _execute_into(
    plan: _core.Plan, inputs: list[Operand], model: Operand, out: Any, check: object
) -> Any:
    op = plan.op
    given = _destinations_in(plan, out)
    outputs = [_outputs.destination(op, value, model) for value in given]
    staged = outputs
    if not all(_arrays.is_addressable(output.array) for output in outputs):
        _check_overlap(plan, inputs, outputs)
        staged = [_arrays.addressable(op, "out", output) for output in outputs]
    plan.run(inputs, staged, check, 0)
    for output, written in zip(outputs, staged, strict=True):
        if written is not output:
            output.array[...] = written.array
        if output.code is not None:
            _foreign.note_written(output.source)
    return out if len(given) == 1 else given
