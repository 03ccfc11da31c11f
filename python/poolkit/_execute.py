"""Running a plan into new arrays, or into the caller's."""

from typing import Any

from . import _arrays, _core, _foreign
from ._arrays import Operand
from ._errors import refusal


def execute(
    plan: _core.Plan, inputs: list[Operand], out: Any, check: object = True, model: int = 0
) -> Any:
    """Runs `plan`. A new result has the kind, dtype and memory order of `inputs[model]`."""
    kinds = [inputs[model]]
    if plan.returns_indices:
        kinds.append(_arrays.indices_like(inputs[model]))
    if out is not None:
        return _execute_into(plan, inputs, kinds, out, check)

    steps = plan.output_strides(inputs, model)
    outputs = [_arrays.allocate(plan.op, plan.output_shape, steps, kind) for kind in kinds]
    plan.run(inputs, outputs, check)
    if len(outputs) == 1:
        return _arrays.result_of(plan.op, outputs[0])
    return tuple(_arrays.result_of(plan.op, output) for output in outputs)


def _execute_into(
    plan: _core.Plan, inputs: list[Operand], kinds: list[Operand], out: Any, check: object
) -> Any:
    paired = len(kinds) == 2
    if paired and not (isinstance(out, tuple | list) and len(out) == 2):
        raise refusal(plan.op, "out", "must be a pair of values and indices with return_indices")
    given = tuple(out) if paired else (out,)
    outputs = [_arrays.destination(plan.op, *pair) for pair in zip(given, kinds, strict=True)]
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


def execute_max_grad(
    plan: _core.Plan, x: Operand, dy: Operand, indices: Any, out: Any, check: object
) -> Any:
    """Runs a `max_pool_grad` plan, from indices if there are any."""
    if indices is None:
        return execute(plan, [x, dy], out, check)
    inputs = [x, dy, _arrays.read(plan.op, "indices", indices)]
    # x gives the result its kind and order, unless it is a shape or a stand-in of another type.
    return execute(plan, inputs, out, check, model=0 if x.dtype == dy.dtype else 1)


def read_x_for_grad(x: Any, indices: Any) -> Operand:
    """The x of `max_pool_grad`, which may be a shape if there are indices."""
    if indices is not None and isinstance(x, tuple | list):
        return _arrays.SHAPE_ONLY
    return _arrays.read("max_pool_grad", "x", x)
