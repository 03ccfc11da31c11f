"""Adaptive and global pools, whose windows follow from the output's size, and their gradients."""

from typing import Any, Literal, overload

from .._base.types import Array, Extents, InputShape, Shape
from .._dispatch import apply


@overload
def adaptive_max_pool(
    x: Array,
    output_size: Extents,
    *,
    layout: str,
    return_indices: Literal[False] = False,
    compact_indices: Literal[False] = False,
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
    compact_indices: bool = False,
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
    compact_indices: bool = False,
    out: Array | tuple[Array, Any] | None = None,
    name: str | None = None,
) -> Array | tuple[Array, Any]: ...
def adaptive_max_pool(
    x: Any,
    output_size: Extents,
    *,
    layout: str,
    return_indices: bool = False,
    compact_indices: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The maximum of each bin. Of m bins over n elements, bin i is [⌊i·n/m⌋, ⌈(i+1)·n/m⌉).

    Args:
        x: An array of floats, integers or bool.
        output_size: The number of bins: an int, or one per spatial axis.
        layout: One letter per axis, such as "NCHW" or "NHWC".
        return_indices: Also return each bin's argmax, as `max_pool` does.
        compact_indices: As in `max_pool`. Each axis counts as many taps as its widest bin has.
        out: Where to write the result; a pair with `return_indices`.
        name: The node's name, in a graph.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.adaptive_max_pool(np.array([1.0, 2, 5, 4, 3]), 2, layout="W")
        array([5., 5.])
    """
    options = {
        "layout": layout,
        "output_size": output_size,
        "return_indices": return_indices,
        "compact_indices": compact_indices,
    }
    return apply("adaptive_max_pool", (x,), options, out, name)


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
    return apply(
        "adaptive_avg_pool", (x,), {"layout": layout, "output_size": output_size}, out, name
    )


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
    inputs = (x, dy) if indices is None else (x, dy, indices)
    return apply("adaptive_max_pool_grad", inputs, options, out, name, check)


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
    return apply("adaptive_avg_pool_grad", (input_shape, dy), options, out, name)


def global_max_pool(
    x: Array, *, layout: str, out: Array | None = None, name: str | None = None
) -> Array:
    """The largest value of each plane. The spatial axes stay, with extent 1.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.global_max_pool(np.array([[1, 5, 2], [4, 0, 3]]), layout="CW").tolist()
        [[5], [4]]
    """
    return apply("global_max_pool", (x,), {"layout": layout}, out, name)


def global_avg_pool(
    x: Array, *, layout: str, out: Array | None = None, name: str | None = None
) -> Array:
    """The mean of each plane. The spatial axes stay, with extent 1.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.global_avg_pool(np.array([[1.0, 5], [4, 0]]), layout="CW").tolist()
        [[3.0], [2.0]]
    """
    return apply("global_avg_pool", (x,), {"layout": layout}, out, name)


def global_max_pool_grad(
    x: Array, dy: Array, *, layout: str, out: Array | None = None, name: str | None = None
) -> Array:
    """The gradient of `global_max_pool`: each element of `dy` goes to its plane's argmax alone.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.global_max_pool_grad(np.array([1.0, 5, 5]), np.array([7.0]), layout="W")
        array([0., 7., 0.])
    """
    return apply("global_max_pool_grad", (x, dy), {"layout": layout}, out, name)


def global_avg_pool_grad(
    input_shape: InputShape,
    dy: Array,
    *,
    layout: str,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `global_avg_pool` for an input of `input_shape`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.global_avg_pool_grad([4], np.array([8.0]), layout="W")
        array([2., 2., 2., 2.])
    """
    return apply("global_avg_pool_grad", (input_shape, dy), {"layout": layout}, out, name)
