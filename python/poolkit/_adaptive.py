"""The pools that are given their output's size, and their gradients."""

from typing import Any, Literal, overload

from ._calls import apply, apply_backward, apply_to_winners
from ._types import Array, Extents, InputShape, Shape


@overload
def adaptive_max_pool(
    x: Array,
    output_size: Extents,
    *,
    layout: str,
    return_indices: Literal[False] = False,
    out: Array | None = None,
    name: str | None = None,
) -> Array: ...
@overload
def adaptive_max_pool(
    x: Array,
    output_size: Extents,
    *,
    layout: str,
    return_indices: Literal[True],
    out: tuple[Array, Any] | None = None,
    name: str | None = None,
) -> tuple[Array, Any]: ...
@overload
def adaptive_max_pool(
    x: Array,
    output_size: Extents,
    *,
    layout: str,
    return_indices: bool,
    out: Array | tuple[Array, Any] | None = None,
    name: str | None = None,
) -> Array | tuple[Array, Any]: ...
def adaptive_max_pool(
    x: Any,
    output_size: Extents,
    *,
    layout: str,
    return_indices: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The largest value of each bin. Of m bins over n cells, bin i is [⌊i·n/m⌋, ⌈(i+1)·n/m⌉).

    Args:
        x: An array of floats, integers or bool.
        output_size: The number of bins: an int, or one per spatial axis.
        layout: One letter per axis, such as "NCHW" or "NHWC".
        return_indices: Also return where each winner stands, as `max_pool` does.
        out: Where to write the result; a pair with `return_indices`.
        name: The node's name, in a graph.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.adaptive_max_pool(np.array([1.0, 2, 5, 4, 3]), 2, layout="W")
        array([5., 5.])
    """
    options = {"layout": layout, "output_size": output_size, "return_indices": return_indices}
    return apply("adaptive_max_pool", x, options, out, name)


def adaptive_avg_pool(
    x: Array,
    output_size: Extents,
    *,
    layout: str,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The mean of each of the bins that `adaptive_max_pool` describes, for floats or integers.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.adaptive_avg_pool(np.array([1.0, 3, 5, 4, 3]), 2, layout="W")
        array([3., 4.])
    """
    return apply("adaptive_avg_pool", x, {"layout": layout, "output_size": output_size}, out, name)


def adaptive_max_pool_grad(
    x: Array | Shape,
    dy: Array,
    output_size: Extents,
    *,
    layout: str,
    indices: Any = None,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `adaptive_max_pool`. `x`, `indices` and `check` are as in `max_pool_grad`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.adaptive_max_pool_grad(np.array([1.0, 5, 2]), np.array([3.0, 4]), 2, layout="W")
        array([0., 7., 0.])
    """
    options = {"layout": layout, "output_size": output_size}
    return apply_to_winners("adaptive_max_pool_grad", x, dy, indices, options, check, out, name)


def adaptive_avg_pool_grad(
    input_shape: InputShape,
    dy: Array,
    output_size: Extents,
    *,
    layout: str,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `adaptive_avg_pool` for an input of `input_shape`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.adaptive_avg_pool_grad([3], np.array([2.0, 6]), 2, layout="W")
        array([1., 4., 3.])
    """
    options = {"layout": layout, "output_size": output_size}
    return apply_backward("adaptive_avg_pool_grad", input_shape, dy, options, out, name)
