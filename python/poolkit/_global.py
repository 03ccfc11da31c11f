"""The pools over whole planes, and their gradients."""

from ._calls import apply, apply_backward, apply_to_pair
from ._types import Array, InputShape


def global_max_pool(
    x: Array, *, layout: str, out: Array | None = None, name: str | None = None
) -> Array:
    """The largest value of each plane. The spatial axes stay, with extent 1.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.global_max_pool(np.array([[1, 5, 2], [4, 0, 3]]), layout="CW").tolist()
        [[5], [4]]
    """
    return apply("global_max_pool", x, {"layout": layout}, out, name)


def global_avg_pool(
    x: Array, *, layout: str, out: Array | None = None, name: str | None = None
) -> Array:
    """The mean of each plane. The spatial axes stay, with extent 1.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.global_avg_pool(np.array([[1.0, 5], [4, 0]]), layout="CW").tolist()
        [[3.0], [2.0]]
    """
    return apply("global_avg_pool", x, {"layout": layout}, out, name)


def global_max_pool_grad(
    x: Array, dy: Array, *, layout: str, out: Array | None = None, name: str | None = None
) -> Array:
    """The gradient of `global_max_pool`: each element of `dy` goes to its plane's winner alone.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.global_max_pool_grad(np.array([1.0, 5, 5]), np.array([7.0]), layout="W")
        array([0., 7., 0.])
    """
    return apply_to_pair("global_max_pool_grad", x, "dy", dy, {"layout": layout}, out, name)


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
    return apply_backward("global_avg_pool_grad", input_shape, dy, {"layout": layout}, out, name)
