"""The pools and their gradients."""

from typing import Any, Literal, SupportsIndex, overload

from . import _core
from ._arrays import SHAPE_ONLY, read
from ._execute import execute, execute_max_grad, read_x_for_grad
from ._types import Array, Padding, PerAxis, Shape


@overload
def max_pool(
    x: Array,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
    out: Array | None = None,
) -> Array: ...
@overload
def max_pool(
    x: Array,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True],
    out: tuple[Array, Any] | None = None,
) -> tuple[Array, Any]: ...
@overload
def max_pool(
    x: Array,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool,
    out: Array | tuple[Array, Any] | None = None,
) -> Array | tuple[Array, Any]: ...
def max_pool(
    x: Any,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    out: Any = None,
) -> Any:
    """The largest value of each window.

    A NaN in a window gives NaN. Padding never wins: a window with no real cell gives -inf.

    Args:
        x: A float16, bfloat16, float32 or float64 array, with DLPack or the buffer protocol.
        window: An int, one per spatial axis, or one per tensor axis.
        strides: In the same forms. None means the window.
        padding: "valid", "same", "same_lower", an int, or for each axis an int or a
            (before, after) pair.
        layout: One letter per axis, such as "NCHW", "NHWC", "NCL" or "HW".
        dilation: The distance between a window's cells, in the forms of `window`.
        ceil_mode: Round the output extent up, unless the added window would start past the input.
        return_indices: Also return where each winner stands: the first NaN, else the first
            maximum. Indices are int64, row-major over the spatial axes of one plane, and -1 for a
            window with no real cell.
        out: Where to write the result; a pair with `return_indices`.

    Returns:
        An array of the kind, dtype and memory order of `x`; with `return_indices`, it and the
        indices.

    Raises:
        InvalidArgumentError: An argument is wrong. The message names it and its value.
        UnsupportedError: `x` is not of a floating type.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_pool(np.array([1.0, 5, 2, 4]), 2, layout="W")
        array([5., 4.])
    """
    data = read("max_pool", "x", x)
    plan = _core.plan_pool(
        "max_pool",
        data.array.shape,
        data.dtype,
        layout,
        window,
        strides,
        padding,
        dilation,
        ceil_mode,
        return_indices,
    )
    return execute(plan, [data], out)


def avg_pool(
    x: Array,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    divisor: SupportsIndex | None = None,
    out: Array | None = None,
) -> Array:
    """The mean of each window's real cells, or 0 if it has none.

    Takes the window arguments of `max_pool`, and:

    Args:
        count_include_pad: Count padding cells in the divisor, though never the overhang that
            `ceil_mode` adds.
        divisor: Divide every sum by this non-zero int instead.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.avg_pool(np.array([1.0, 5, 2, 4]), 2, 1, "same", layout="W")
        array([3. , 3.5, 3. , 4. ])
    """
    data = read("avg_pool", "x", x)
    plan = _core.plan_pool(
        "avg_pool",
        data.array.shape,
        data.dtype,
        layout,
        window,
        strides,
        padding,
        dilation,
        ceil_mode,
        False,
        count_include_pad,
        divisor,
    )
    result: Array = execute(plan, [data], out)
    return result


def max_pool_grad(
    x: Array | Shape,
    dy: Array,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    indices: Any = None,
    check: bool = True,
    out: Array | None = None,
) -> Array:
    """The gradient of `max_pool`: each element of `dy` goes to its window's winner alone.

    Takes the window arguments of `max_pool`, and:

    Args:
        x: The forward input. With `indices` its values are not read, and its shape will do.
        dy: The gradient of the forward output.
        indices: The forward op's indices, int32 or int64. An index of -1 is skipped.
        check: Whether an index out of range is an error. If not, it is skipped.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_pool_grad(np.array([1.0, 5, 2, 2]), np.array([7.0, 8]), 2, layout="W")
        array([0., 7., 8., 0.])
    """
    data = read_x_for_grad(x, indices)
    gradient = read("max_pool_grad", "dy", dy)
    shape = x if data is SHAPE_ONLY else data.array.shape
    dtype = data.dtype if indices is None else gradient.dtype
    plan = _core.plan_pool(
        "max_pool_grad", shape, dtype, layout, window, strides, padding, dilation, ceil_mode
    )
    result: Array = execute_max_grad(plan, data, gradient, indices, out, check)
    return result


def max_pool_grad_grad(
    x: Array,
    ddx: Array,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    out: Array | None = None,
) -> Array:
    """The gradient of `max_pool_grad` with respect to `dy`: `ddx` at each window's winner.

    `ddx` has the shape of `x`. The window arguments are those of `max_pool`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.max_pool_grad_grad(np.array([1.0, 5, 2, 2]), np.arange(4.0), 2, layout="W")
        array([1., 2.])
    """
    op = "max_pool_grad_grad"
    data = read(op, "x", x)
    plan = _core.plan_pool(
        op, data.array.shape, data.dtype, layout, window, strides, padding, dilation, ceil_mode
    )
    result: Array = execute(plan, [data, read(op, "ddx", ddx)], out)
    return result


def avg_pool_grad(
    input_shape: Shape,
    dy: Array,
    window: PerAxis,
    strides: PerAxis | None = None,
    padding: Padding = "valid",
    *,
    layout: str,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    divisor: SupportsIndex | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `avg_pool` for an input of `input_shape`.

    The other arguments are those of `avg_pool`. The result has the kind, dtype and memory order of
    `dy`.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.avg_pool_grad([5], np.array([2.0, 6]), 2, layout="W")
        array([1., 1., 3., 3., 0.])
    """
    gradient = read("avg_pool_grad", "dy", dy)
    plan = _core.plan_pool(
        "avg_pool_grad",
        input_shape,
        gradient.dtype,
        layout,
        window,
        strides,
        padding,
        dilation,
        ceil_mode,
        False,
        count_include_pad,
        divisor,
    )
    result: Array = execute(plan, [gradient], out)
    return result
