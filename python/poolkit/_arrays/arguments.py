"""An op's inputs as operands, each read according to its role in the op table."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._base.errors import PoolkitError, refusal
from .._base.operand import INPUTS, Operand
from .._base.symbolic import symbolic_options
from .._base.types import Options
from . import literals
from .inputs import read


def read_inputs(
    op: str, values: Sequence[Any], options: Options, dtype: str | None = None
) -> list[Operand]:
    """`dtype` is the one that Python scalars take, where a plan has fixed it."""
    row = _core.ops[op]
    if row.family in ("compare", "where"):
        return _read_with_scalars(row, values, dtype)
    inputs: list[Operand] = []
    for (name, role), value in zip(INPUTS[op], values, strict=False):
        if role == "boxes":
            operand = literals.read_boxes(op, value)
        elif name == "box_indices":
            operand = literals.read_box_indices(op, value, inputs[-1])
        elif role == "indices":
            operand = literals.read_indices(op, name, value)
        elif role == "data_or_shape" and _is_shape(row, value, options, len(values)):
            operand = Operand(None, "", value)
        else:
            operand = read(op, name, value, keep_byte_order=row.moves_bits)
        inputs.append(operand)
    return inputs


def _is_shape(row: _core.OpRow, x: Any, options: Options, input_count: int) -> bool:
    """Whether `x` is a shape, in a call where one may stand in for it."""
    if not isinstance(x, tuple | list):
        return False
    symbolic = symbolic_options(row.name, options)
    fixed = {key: value for key, value in options.items() if key not in symbolic}
    try:
        if row.reads_only_shape_of_x(fixed, input_count):
            return True
    except PoolkitError:
        return True  # Planning raises it again, with the node's name in a graph.
    if "mode" in options:
        message = f'must be an array, not a shape: mode "{options["mode"]}" needs its values'
        raise refusal(row.name, "x", message)
    return False


def _read_with_scalars(row: _core.OpRow, values: Sequence[Any], dtype: str | None) -> list[Operand]:
    """A Python scalar takes the dtype of the array beside it."""
    op = row.name
    named = [(spec.name, value) for spec, value in zip(INPUTS[op], values, strict=True)]
    arrays = {
        name: read(op, name, value) for name, value in named if not literals.is_python_scalar(value)
    }
    if dtype is None and arrays:
        dtype = next(iter(arrays.values())).dtype
    elif dtype is None:
        dtype = "bool" if row.bool_only else literals.common_dtype(*values)
    return [
        arrays.get(name) or literals.read_scalar(op, name, value, dtype) for name, value in named
    ]
