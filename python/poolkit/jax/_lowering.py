"""Lowers the primitive: to a custom call, or for a tangent that has no kernel, to other ops."""

import functools
import math
from typing import Any

from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from .._base.errors import DeviceError, UnsupportedError, refusal
from . import _runtime, _tangents
from ._custom_call import CustomCall, as_result, tensor_type
from ._primitive import primitive
from ._problem import Form, Problem


def define() -> None:
    mlir.register_lowering(primitive, _lower, platform="cpu")
    mlir.register_lowering(primitive, _lower_for_cuda, platform="cuda")
    mlir.register_lowering(primitive, _refuse_platform)


def _refuse_platform(context: Any, *operands: Any, problem: Problem) -> Any:
    platforms = " and ".join(context.platforms or context.module_context.platforms)
    message = f"must be cpu or cuda but is {platforms}"
    raise refusal(problem.op, "platform", message, UnsupportedError)


def _lower_for_cuda(context: Any, *operands: Any, problem: Problem) -> Any:
    if reason := _runtime.why_not_cuda():
        raise DeviceError(f"{problem.op}: {reason}", problem.op)
    return _lower(context, *operands, problem=problem)


def _lower(context: Any, *operands: Any, problem: Problem) -> Any:
    if problem.form in (Form.TANGENT, Form.BOX_TANGENT):
        function = functools.partial(_tangents.tangent, problem)
        return mlir.lower_fun(function, multiple_results=False)(context, *operands)

    aval = context.avals_out[0]
    dtypes = [aval.dtype]
    if problem.form is Form.ARGMAX:
        dtypes = [problem.dtype, "int64"]
    elif problem.form is Form.BOX_GRADIENT:
        dtypes = ["float64" if problem.dtype == "float64" else "float32"]
    if problem.form is Form.BOX_GRADIENT or (
        problem.form is Form.GRADIENT and problem.takes_maxima
    ):
        dy, x, *rest = operands
        operands = (x, dy, *rest)
    results = [tensor_type(aval.shape, dtype) for dtype in dtypes]
    value = _call_for(problem, aval.shape[: problem.mapped]).emit(context, operands, results)[-1]
    if aval.dtype != dtypes[-1]:
        value = stablehlo.convert(tensor_type(aval.shape, aval.dtype), value)
    return as_result(context, value)


def _call_for(problem: Problem, mapped: tuple[int, ...]) -> CustomCall:
    op, independent = problem.op, problem.independent
    if problem.form is Form.ARGMAX:
        problem = problem.with_options(return_indices=True)
    elif problem.form is Form.BOX_GRADIENT:
        op = "crop_and_resize_grad_boxes"
    elif problem.form is Form.GRADIENT:
        op = problem.gradient_op
    if not mapped or problem.has_boxes or "N" in problem.layout[1:]:
        return CustomCall(problem.plan(op), independent, looped=len(mapped))

    # The mapped axes become the batch, or more of it.
    has_batch = "N" in problem.layout
    samples = math.prod(mapped + problem.shape[:has_batch])
    problem = problem.but(shape=(samples, *problem.shape[has_batch:]))
    if not has_batch:
        problem = problem.with_options(layout="N" + problem.layout)
    return CustomCall(problem.plan(op), independent, merged=len(mapped) + has_batch)
