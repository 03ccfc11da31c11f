"""What an op takes, read off its function, for use before there is enough to make a plan."""

import inspect

import poolkit

from .. import _core


def _parameters(op: str) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(getattr(poolkit, op)).parameters)


def array_names(op: str) -> list[str]:
    """The arrays that `op` requires, in the order of `Plan.inputs`."""
    others = ("input_shape", *_core.ops[op].options)
    return [
        name
        for name, parameter in _parameters(op).items()
        if parameter.kind is not parameter.KEYWORD_ONLY and name not in others
    ]


def needs_shape(op: str) -> bool:
    """Whether none of the arrays of `op` has the forward input's shape."""
    return "input_shape" in _parameters(op)


def writes_indices(op: str) -> bool:
    return "return_indices" in _parameters(op)


def may_read_indices(op: str) -> bool:
    return "indices" in _parameters(op) and "indices" not in array_names(op)
