"""The primitive's rules of differentiation.

Its forms come in pairs of transposes, which `jax.custom_vjp` could not differentiate again.
"""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import jax
from jax.interpreters import ad

from ._primitive import bind, primitive
from ._problem import Form, Problem
from ._tangents import crop_derivative


def define() -> None:
    ad.primitive_jvps[primitive] = _jvp
    ad.primitive_transposes[primitive] = _transpose


def _is_zero(tangent: Any) -> bool:
    return type(tangent) is ad.Zero or tangent.dtype == jax.dtypes.float0


def _jvp(operands: Sequence[Any], tangents: Sequence[Any], *, problem: Problem) -> tuple[Any, Any]:
    result = bind(problem, *operands)
    if terms := list(_terms(problem, operands, tangents)):
        return result, functools.reduce(operator.add, terms)
    return result, ad.Zero(jax.typeof(result).to_tangent_aval())


def _terms(problem: Problem, operands: Sequence[Any], tangents: Sequence[Any]) -> Iterator[Any]:
    """A small change moves no argmax. Only a bilinear crop has a derivative by its boxes."""
    is_crop = problem.op == "crop_and_resize"
    if not _is_zero(tangents[0]):
        if problem.form is Form.VALUE and problem.takes_maxima:
            yield bind(problem.but(form=Form.TANGENT), tangents[0], *operands)
        else:
            linear = problem.with_options(extrapolation_value=0.0) if is_crop else problem
            yield bind(linear, tangents[0], *operands[1:])
    if not is_crop or problem["method"] != "bilinear":
        return
    moving = [i for i in range(1, len(operands)) if not _is_zero(tangents[i])]
    if moving and problem.form is Form.VALUE:
        yield bind(problem.but(form=Form.BOX_TANGENT), tangents[1], *operands)
    elif moving:

        def derivative(*values: Any) -> Any:
            changed = dict(enumerate(operands)) | dict(zip(moving, values, strict=True))
            return crop_derivative(problem, *changed.values())

        yield jax.jvp(derivative, [operands[i] for i in moving], [tangents[i] for i in moving])[1]


def _transpose(cotangent: Any, linear: Any, *fixed: Any, problem: Problem) -> list[Any]:
    is_linear = problem.form is not Form.VALUE or not problem.takes_maxima
    if not is_linear or any(map(ad.is_undefined_primal, fixed)):
        raise TypeError(f"{problem.op} is not linear in that argument, so it has no transpose")
    result = None if type(cotangent) is ad.Zero else bind(problem.transposed(), cotangent, *fixed)
    return [result, *[None] * len(fixed)]
