"""Moving elements between channels and spatial blocks."""

from typing import SupportsIndex

from .._base.types import Array
from .._dispatch import apply


def depth_to_space(
    x: Array,
    block: SupportsIndex,
    *,
    layout: str,
    mode: str = "DCR",
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """Moves channels into blocks of `block` elements along each spatial axis, bit for bit.

    Args:
        x: An array of any elements of 1, 2, 4, 8 or 16 bytes.
        block: At least 1. The channels must divide by it once for each spatial axis.
        layout: One letter per axis, with a C, such as "NCHW", "NHWC" or "NCDHW". Or
            "NCHW_VECT_C", for [N, C / v, H, W, v].
        mode: How the channel index is made up: "DCR" is (offsets, channel), as in TensorFlow, and
            "CRD" is (channel, offsets), as in PyTorch's `pixel_shuffle`.
        out: Where to write the result.
        name: The node's name, in a graph.

    Returns:
        An array of the kind, dtype and memory order of `x`.

    Raises:
        InvalidArgumentError: An argument is wrong. The message names it and its value.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.depth_to_space(np.array([[1, 2], [3, 4]]), 2, layout="CW")
        array([[1, 3, 2, 4]])
    """
    return apply(
        "depth_to_space", (x,), {"layout": layout, "block": block, "mode": mode}, out, name
    )


def space_to_depth(
    x: Array,
    block: SupportsIndex,
    *,
    layout: str,
    mode: str = "DCR",
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The inverse of `depth_to_space`, with its arguments. Spatial extents must divide by `block`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.space_to_depth(np.array([[1, 3, 2, 4]]), 2, layout="CW").tolist()
        [[1, 2], [3, 4]]
    """
    return apply(
        "space_to_depth", (x,), {"layout": layout, "block": block, "mode": mode}, out, name
    )
