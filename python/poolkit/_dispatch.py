"""From an array function's arguments to the native call, or to a node of a graph."""

from typing import Any

import numpy as np
from numpy import ndarray

from . import _core
from ._arrays import foreign
from ._arrays.inputs import addressable, is_addressable, read, read_or_shape
from ._arrays.literals import read_indices
from ._arrays.outputs import (
    SHORTCUTS,
    allocate,
    check_apart,
    destination,
    destination_on_cuda,
    result_of,
    retyped,
)
from ._base.errors import PoolkitError, refusal
from ._base.operand import Operand, input_name, shape_of
from ._base.symbolic import Symbolic, symbolic_options, value_behind
from ._base.types import Array, Extents, InputShape, Options, Padding, Shape
from ._cuda import call as cuda_call
from ._cuda.tensor import CudaView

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
            if isinstance(operand.array, Symbolic):
                symbolic = operand.array
                break
        else:
            return execute(_core.plan(op, shape, dtype, options, other_shape), inputs, out, check)
    except PoolkitError as error:
        # Planning refuses a value as a shape or an option, so arrays need not wait for that search.
        candidates = value_behind(shape), *symbolic_options(options).values()
        found = [value for value in candidates if value is not None]
        if not found:
            _name_dtypes(error, inputs)
            raise
        symbolic = found[0]
    if out is not None:
        raise refusal(op, "out", "must be None in a graph, whose results come from Session.run")
    return symbolic._record(op, shape, dtype, options, inputs, check, name)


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
    for dtype, shape, strides in plan.describe_outputs(inputs, 0):
        like = model if dtype == model.dtype else retyped(model, dtype)
        outputs.append(allocate(op, shape, strides, like))
    plan.run(inputs, outputs, check, 0)
    if len(outputs) == 1:
        return result_of(op, outputs[0])
    return tuple(result_of(op, output) for output in outputs)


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
    if type(model.array) is not CudaView:
        # This refuses all but one element of the host in a comparison.
        plan.describe_outputs(inputs, 0)
        model = next(operand for operand in inputs if type(operand.array) is CudaView)
    outputs = given and [destination_on_cuda(plan.op, value, model) for value in given]
    results = cuda_call.execute(plan, inputs, model, outputs or None, check)
    for value in given or ():
        foreign.note_written(value)
    return results[0] if len(results) == 1 else tuple(results)


def _check_overlap(plan: _core.Plan, inputs: list[Operand], outputs: list[Operand]) -> None:
    others = [
        (input_name(plan, position), operand.array)
        for position, operand in enumerate(inputs)
        if position > 0 or not _has_stand_in(plan, inputs)
    ]
    for output in outputs:
        check_apart(plan.op, output.array, others)
        others.append(("the other output", output.array))


def _execute_into(
    plan: _core.Plan, inputs: list[Operand], model: Operand, out: Any, check: object
) -> Any:
    op = plan.op
    given = _destinations_in(plan, out)
    outputs = [destination(op, value, model) for value in given]
    staged = outputs
    if not all(is_addressable(output.array) for output in outputs):
        _check_overlap(plan, inputs, outputs)
        staged = [addressable(op, "out", output) for output in outputs]
    plan.run(inputs, staged, check, 0)
    for output, written in zip(outputs, staged, strict=True):
        if written is not output:
            output.array[...] = written.array
        if output.code is not None:
            foreign.note_written(output.source)
    return out if len(given) == 1 else given


_apply_small = SHORTCUTS.apply


def window_options(
    layout: str,
    window: Extents,
    strides: Extents | None,
    padding: Padding,
    dilation: Extents,
    ceil_mode: bool,
) -> Options:
    """The options that all pools with a sliding window have."""
    return {
        "layout": layout,
        "window": window,
        "strides": strides,
        "dilation": dilation,
        "padding": padding,
        "ceil_mode": ceil_mode,
    }


def apply(op: str, x: Array, options: Options, out: Any, name: str | None) -> Array:
    """An op of `x` alone."""
    result: Array
    if type(x) is ndarray and out is None and (result := _apply_small(op, x, options)) is not None:
        return result
    data = read(op, "x", x)
    result = call(op, data.array.shape, data.dtype, options, [data], out, name)
    return result


def apply_to_pair(
    op: str, x: Array, argument: str, other: Array, options: Options, out: Any, name: str | None
) -> Array:
    """An op of `x` and an array whose shape follows from that of `x`."""
    data = read(op, "x", x)
    inputs = [data, read(op, argument, other)]
    result: Array = call(op, data.array.shape, data.dtype, options, inputs, out, name)
    return result


def apply_backward(
    op: str, input_shape: InputShape, dy: Array, options: Options, out: Any, name: str | None
) -> Array:
    """A gradient that does not depend on the forward input's values."""
    gradient = read(op, "dy", dy)
    result: Array = call(op, input_shape, gradient.dtype, options, [gradient], out, name)
    return result


def apply_max_backward(
    op: str,
    x: Any,
    dy: Array,
    indices: Any,
    options: Options,
    check: bool,
    out: Any,
    name: str | None,
) -> Array:
    """A gradient that goes to each window's argmax: from `indices`, or else found in `x`."""
    data = read(op, "x", x) if indices is None else read_or_shape(op, x)
    gradient = read(op, "dy", dy)
    dtype = (data if indices is None else gradient).dtype
    inputs = [data, gradient]
    if indices is not None:
        inputs.append(read_indices(op, "indices", indices))
    result: Array = call(op, shape_of(data), dtype, options, inputs, out, name, check)
    return result
