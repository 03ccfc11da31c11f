"""Putting pooled values back where they came from."""

from typing import Any

from .._base.types import Array, Extents, InputShape
from .._dispatch import apply


def max_unpool(
    y: Array,
    indices: Any,
    output_size: Extents,
    *,
    layout: str,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """Planes of zeros, with the elements of `y` at `indices`. Of repeated indices the last wins.

    Args:
        y: An array of any elements of 1, 2, 4, 8 or 16 bytes. Bits move untouched.
        indices: int32 or int64, of the shape of `y`, as `max_pool` returns them. -1 is skipped.
        output_size: The result's spatial extents: an int, or one per spatial axis.
        layout: One letter per axis, such as "NCHW" or "NHWC".
        check: Whether an index out of range is an error. If not, it is skipped.
        out: Where to write the result.
        name: The node's name, in a graph.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_unpool(np.array([5.0, 4]), np.array([1, 3]), 4, layout="W")
        array([0., 5., 0., 4.])
    """
    options = {"layout": layout, "output_size": output_size}
    return apply("max_unpool", (y, indices), options, out, name, check)


def max_unpool_grad(
    input_shape: InputShape,
    dy: Array,
    indices: Any,
    output_size: Extents,
    *,
    layout: str,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `max_unpool` for a `y` of `input_shape`: `dy` at `indices`.

    An element that a later one overwrote gets 0.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_unpool_grad([3], np.array([5.0, 6, 7]), np.array([2, 0, 2]), 3, layout="W")
        array([0., 5., 7.])
    """
    options = {"layout": layout, "output_size": output_size}
    return apply("max_unpool_grad", (input_shape, dy, indices), options, out, name, check)
