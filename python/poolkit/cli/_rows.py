"""What the command needs to know of an op, from its row in the op table."""

from .._core import OpRow, ops


def array_names(row: OpRow) -> list[str]:
    """The arrays that the op requires, in the order of `Plan.inputs`."""
    return [tensor.name for tensor in row.inputs if not tensor.optional]


def writes_indices(row: OpRow) -> bool:
    return "return_indices" in row.options


def may_read_indices(row: OpRow) -> bool:
    return any(tensor.optional and tensor.role == "indices" for tensor in row.inputs)


def keeps_values(row: OpRow) -> bool:
    """Whether the op's result is made of its first array's values, unlike a gradient or a mask."""
    return row.forward is None and row.family not in ("compare", "where")


def gives_coordinates(row: OpRow) -> bool:
    """Whether the result is a list of positions, or the gradient of a list of boxes."""
    if row.family == "boxes" and row.forward:
        return ops[row.forward].gradient != row.name
    return row.family == "where"
