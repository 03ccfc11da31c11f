"""From an array function's arguments to the native call, or to a node of a graph.

`_core.call` takes plain NumPy arrays as they are, and returns NotImplemented for anything else.
That is converted here to operands, which it also takes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._arrays import foreign, outputs
from ._arrays.arguments import read_inputs
from ._arrays.inputs import addressable, is_addressable
from ._base.errors import PoolkitError, refusal
from ._base.operand import INPUTS, Operand
from ._base.symbolic import Symbolic, symbolic_options, value_behind
from ._base.types import Options
from ._core import call
from ._cuda import call as cuda_call
from ._cuda.tensor import CudaView

_SCALARS = (int, float, complex, np.generic)


def apply(
    op: str,
    arguments: tuple[Any, ...],
    options: Options,
    out: Any,
    name: str | None,
    check: object = True,
) -> Any:
    """Runs an op, or adds a node if any argument is a value of a graph.

    `arguments` are the op's inputs, after `input_shape` if it takes one.
    """
    try:
        result = call(op, arguments, options, out, check)
        if result is not NotImplemented:
            return result
    except PoolkitError:
        # Planning refuses a value as a shape or an option, so arrays need not wait for that search.
        if _symbolic_setting(op, arguments[0], options) is None:
            raise
    return _convert_and_apply(op, arguments, options, out, name, check)


def _symbolic_setting(op: str, shape: object, options: Options) -> Any:
    """The first value of a graph that gives the input's shape or an option, if any."""
    candidates = value_behind(shape), *symbolic_options(op, options).values()
    return next((value for value in candidates if value is not None), None)


def _convert_and_apply(
    op: str, arguments: tuple[Any, ...], options: Options, out: Any, name: str | None, check: object
) -> Any:
    if _core.ops[op].takes_input_shape:
        inputs = read_inputs(op, arguments[1:], options)
        operands = [Operand(None, "", arguments[0]), *inputs]
    else:
        operands = inputs = read_inputs(op, arguments, options)
    try:
        for operand in inputs:
            if isinstance(operand.array, Symbolic):
                symbolic = operand.array
                break
        else:
            if out is None and not _any_on_cuda(inputs):
                return _like_inputs(op, inputs, call(op, operands, options, None, check))
            return run_plan(_core.plan_for(op, operands, options), inputs, out, check)
    except PoolkitError as error:
        symbolic = _symbolic_setting(op, arguments[0], options)
        if symbolic is None:
            _name_dtypes(error, inputs)
            raise
    if out is not None:
        raise refusal(op, "out", "must be None in a graph, whose results come from Session.run")
    return symbolic._record(op, operands, options, check, name)


def _name_dtypes(error: PoolkitError, inputs: list[Operand]) -> None:
    """The library knows some types only by their size, which the caller would not recognize."""
    own_names = {
        operand.dtype: str(operand.source.dtype)
        for operand in inputs
        if operand.dtype.startswith("bytes") and hasattr(operand.source, "dtype")
    }
    error.args = (" ".join(own_names.get(word, word) for word in str(error).split(" ")),)


def run_plan(plan: _core.Plan, inputs: list[Operand], out: Any, check: object) -> Any:
    """Runs a plan on converted inputs, wherever they are."""
    if _any_on_cuda(inputs):
        return _run_on_cuda(plan, inputs, out, check)
    if out is not None:
        return _run_into(plan, inputs, out, check)
    return _like_inputs(plan.op, inputs, call(plan, inputs, None, None, check))


def _any_on_cuda(inputs: list[Operand]) -> bool:
    return CudaView in [type(operand.array) for operand in inputs]


def _model_of(op: str, inputs: list[Operand]) -> Operand:
    """The input that gives results their kind.

    It is the first, unless that is a shape, a stand-in of another type, or a comparison's scalar.
    """
    first = inputs[0]
    if len(inputs) == 1:
        return first
    if first.dtype != inputs[1].dtype:
        return inputs[1] if INPUTS[op][0].role == "data_or_shape" else first
    is_scalar = isinstance(first.source, _SCALARS)
    return inputs[1] if is_scalar and _core.ops[op].family == "compare" else first


def _like_inputs(op: str, inputs: list[Operand], result: Any) -> Any:
    """The binding's NumPy results as arrays of the inputs' library."""
    model = _model_of(op, inputs)
    if type(result) is tuple:
        return tuple(outputs.result_like(op, model, array) for array in result)
    return outputs.result_like(op, model, result)


def _x_is_stand_in(plan: _core.Plan, inputs: list[Operand]) -> bool:
    return _core.ops[plan.op].reads_only_shape_of_x(plan.options, len(inputs))


def _destinations_in(plan: _core.Plan, out: Any) -> Sequence[Any]:
    if plan.output_count == 1:
        return (out,)
    if not (isinstance(out, tuple | list) and len(out) == 2):
        raise refusal(plan.op, "out", "must be a pair of values and indices with return_indices")
    return tuple(out)


def _run_on_cuda(plan: _core.Plan, inputs: list[Operand], out: Any, check: object) -> Any:
    devices = {o.array.device if type(o.array) is CudaView else None for o in inputs[:2]}
    x = inputs[0].array
    if len(devices) > 1 and x is not None and _x_is_stand_in(plan, inputs):
        # It may be anywhere, so it decides neither the device nor the result's kind.
        return run_plan(plan, [Operand(None, "", x.shape), *inputs[1:]], out, check)
    given = () if out is None else _destinations_in(plan, out)
    model = _model_of(plan.op, inputs)
    if type(model.array) is not CudaView:
        _core.check_inputs(plan, inputs)  # Only a comparison's single element may be on the host.
        model = next(operand for operand in inputs if type(operand.array) is CudaView)
    targets = [outputs.destination_on_cuda(plan.op, value, model) for value in given]
    results = cuda_call.execute(plan, inputs, model, targets, check)
    for value in given:
        foreign.note_written(value)
    return results[0] if len(results) == 1 else tuple(results)


def _check_overlap(plan: _core.Plan, inputs: list[Operand], targets: list[Operand]) -> None:
    others = [(spec.name, o.array) for spec, o in zip(INPUTS[plan.op], inputs, strict=False)]
    if _x_is_stand_in(plan, inputs):
        del others[0]
    for target in targets:
        outputs.check_apart(plan.op, target.array, others)
        others.append(("the other output", target.array))


def _run_into(plan: _core.Plan, inputs: list[Operand], out: Any, check: object) -> Any:
    op = plan.op
    given = _destinations_in(plan, out)
    model = _model_of(op, inputs)
    staged = targets = [outputs.destination(op, value, model) for value in given]
    if not all(is_addressable(target.array) for target in targets):
        _check_overlap(plan, inputs, targets)
        staged = [addressable(op, "out", target) for target in targets]
    call(plan, inputs, None, staged[0] if len(staged) == 1 else staged, check)
    for target, written in zip(targets, staged, strict=True):
        if written is not target:
            target.array[...] = written.array
        if target.code is not None:
            foreign.note_written(target.source)
    return out if len(given) == 1 else given
