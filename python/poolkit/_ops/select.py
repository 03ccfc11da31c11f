"""The ops that make a shape depend on data: comparisons, `where` and `gather`."""

from typing import Any, SupportsIndex

from .._base.errors import refusal
from .._base.symbolic import Symbolic
from .._base.types import Array
from .._dispatch import apply


def equal(a: Any, b: Any, *, out: Any = None, name: str | None = None) -> Any:
    """`a == b` for each element, broadcast as in NumPy. A NaN equals nothing.

    Args:
        a: An array of floats, integers, bool or complex numbers, or a Python scalar.
        b: Likewise. Two arrays must have one dtype, and a NumPy scalar counts as an array. A Python
            scalar takes the other's dtype: a floating type rounds it to nearest.
        out: Where to write the result.
        name: The node's name, in a graph.

    Returns:
        An array of bool, of the kind of the first operand that is no scalar.

    Raises:
        InvalidArgumentError: The shapes do not broadcast, the dtypes differ, or the dtype cannot
            hold a scalar, as uint8 cannot hold 300 or 0.5.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.equal(np.array([1, 2, 1], np.uint8), 1)
        array([ True, False,  True])
    """
    return apply("equal", (a, b), {}, out, name)


def greater(a: Any, b: Any, *, out: Any = None, name: str | None = None) -> Any:
    """`a > b` for each element, with the arguments of `equal` but for complex numbers.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.greater(0.5, np.array([0.1, 0.9, np.nan]))
        array([ True, False, False])
    """
    return apply("greater", (a, b), {}, out, name)


def logical_and(a: Any, b: Any, *, out: Any = None, name: str | None = None) -> Any:
    """`a and b` for each element of two arrays of bool, or scalars, broadcast as in NumPy.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.logical_and(np.array([[True], [False]]), np.array([True, False])).tolist()
        [[True, False], [False, False]]
    """
    if bool in (type(a), type(b)) and (isinstance(a, Symbolic) or isinstance(b, Symbolic)):
        message = "is a Python bool, as == between values gives. Use poolkit.equal, or a constant"
        raise refusal("logical_and", "a" if type(a) is bool else "b", message)
    return apply("logical_and", (a, b), {}, out, name)


def where(condition: Any, *, out: Any = None, name: str | None = None) -> Any:
    """The coordinates of the true elements of an array of bool, in row-major order.

    Returns:
        An int64 array of shape [count, rank], of the kind of `condition`. An `out` must have that
        very shape.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.where(np.array([[False, True], [True, False]])).tolist()
        [[0, 1], [1, 0]]
    """
    return apply("where", (condition,), {}, out, name)


def gather(
    x: Array,
    indices: Any,
    axis: SupportsIndex = 0,
    *,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The slices of `x` along `axis` that `indices` names. Bits move untouched.

    Args:
        x: An array of any elements of 1, 2, 4, 8 or 16 bytes.
        indices: An int32 or int64 array of any rank, an int, or nested lists of ints. Their shape
            replaces `axis` in the result. A negative index is out of range.
        axis: A negative one counts from the end.
        check: Whether an index out of range is an error. If not, its slice is zeros.
        out: Where to write the result.
        name: The node's name, in a graph.

    Example:
        >>> import numpy as np, poolkit
        >>> poolkit.gather(np.array([[1, 2, 3], [4, 5, 6]]), [2, 0], axis=1).tolist()
        [[3, 1], [6, 4]]
    """
    return apply("gather", (x, indices), {"axis": axis}, out, name, check)
