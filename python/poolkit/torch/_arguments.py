"""Brings the functions' arguments into the types of the schemas. Plans check the values.

Dynamo traces all of this.
"""

import operator
from typing import Any

import torch

from .._base.errors import refusal, shown
from .._base.types import Padding, PerAxis


def check_tensor(op: str, name: str, value: Any) -> None:
    if not isinstance(value, (torch.Tensor, torch.fx.Proxy)):
        raise refusal(op, name, f"must be a torch.Tensor but is a {type(value).__name__}")


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0


def integer(op: str, name: str, value: Any) -> Any:
    if isinstance(value, torch.SymInt):
        return value
    try:
        number = value if type(value) is int else operator.index(value)
    except TypeError:
        raise refusal(op, name, f"takes integers but is given {shown(value)}") from None
    # PyTorch keeps the lowest quarter of the range for symbols.
    if not -(2**62) < number < 2**63:
        raise refusal(op, name, f"is out of range: {shown(value)}")
    return number


def integers(op: str, name: str, values: Any) -> list[Any]:
    return [integer(op, name, value) for value in (values if _is_list(values) else [values])]


def flag(op: str, name: str, value: Any) -> bool:
    # The dispatcher would take None for False.
    if _is_list(value) or value not in (False, True):
        raise refusal(op, name, f"must be True or False but is {shown(value)}")
    return bool(value)


def text(op: str, name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise refusal(op, name, f"must be a string but is {shown(value)}")
    return value


def _margins(op: str, padding: Any) -> list[Any]:
    margins = []
    for entry in padding if _is_list(padding) else [padding]:
        pair = integers(op, "padding", entry if _is_list(entry) else [entry, entry])
        if len(pair) != 2:
            message = f"must have a number or a pair for each axis but has {shown(entry)}"
            raise refusal(op, "padding", message)
        margins += pair
    if not margins:
        raise refusal(op, "padding", "must not be an empty list")
    return margins


def window_arguments(
    op: str,
    layout: str,
    window: PerAxis,
    strides: PerAxis | None,
    padding: Padding,
    dilation: PerAxis,
    ceil_mode: bool,
) -> tuple[Any, ...]:
    is_mode = isinstance(padding, str)
    return (
        text(op, "layout", layout),
        integers(op, "window", window),
        integers(op, "strides", window if strides is None else strides),
        padding if is_mode else "",
        [] if is_mode else _margins(op, padding),
        integers(op, "dilation", dilation),
        flag(op, "ceil_mode", ceil_mode),
    )
