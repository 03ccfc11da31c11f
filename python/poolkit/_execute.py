"""Running a plan into new arrays, or into the caller's."""

from typing import Any

import numpy as np

from . import _arrays, _core, _foreign
from ._arrays import Operand
from ._errors import refusal

_SCALARS = (int, float, complex, np.generic)


def execute(plan: _core.Plan, inputs: list[Operand], out: Any, check: object = True) -> Any:
    """Runs `plan`. The library says what dtype, shape and memory order a new result has."""
    op = plan.op
    model = inputs[0] if len(inputs) == 1 else _model_of(plan, inputs)
    if out is not None:
        return _execute_into(plan, inputs, model, out, check)

    outputs = []
    for dtype, shape, steps in plan.describe_outputs(inputs):
        like = model if dtype == model.dtype else _arrays.retyped(model, dtype)
        outputs.append(_arrays.allocate(op, shape, steps, like))
    plan.run(inputs, outputs, check)
    if len(outputs) == 1:
        return _arrays.result_of(op, outputs[0])
    return tuple(_arrays.result_of(op, output) for output in outputs)


def _model_of(plan: _core.Plan, inputs: list[Operand]) -> Operand:
    """The input that gives results their kind.

    It is the first, unless that is a shape, a stand-in of another type, or a comparison's scalar.
    """
    first, second = inputs[0], inputs[1]
    if first.dtype != second.dtype:
        return second if first.array is None or second.dtype == plan.dtype else first
    is_scalar = isinstance(first.source, _SCALARS)
    return second if is_scalar and _core.other_input_of(plan.op) == "b" else first


def _execute_into(
    plan: _core.Plan, inputs: list[Operand], model: Operand, out: Any, check: object
) -> Any:
    op = plan.op
    paired = plan.output_count == 2
    if paired and not (isinstance(out, tuple | list) and len(out) == 2):
        raise refusal(op, "out", "must be a pair of values and indices with return_indices")
    given = tuple(out) if paired else (out,)
    outputs = [_arrays.destination(op, value, model) for value in given]
    staged = [
        output
        if _arrays.is_addressable(output.array)
        else output._replace(array=output.array.copy())
        for output in outputs
    ]
    plan.run(inputs, staged, check)
    for output, written in zip(outputs, staged, strict=True):
        if written is not output:
            output.array[...] = written.array
        if output.code is not None:
            _foreign.note_written(output.source)
    return given if paired else out
