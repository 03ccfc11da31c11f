"""Plans: validate once, run many times."""

from typing import Any

from . import _core, _dtypes
from ._arrays import read
from ._errors import refusal
from ._execute import execute, execute_max_grad, read_x_for_grad
from ._types import Shape

REARRANGEMENTS = ("depth_to_space", "space_to_depth")

INPUTS = {
    "max_pool": ("x",),
    "avg_pool": ("x",),
    "max_pool_grad": ("x", "dy"),
    "max_pool_grad_grad": ("x", "ddx"),
    "avg_pool_grad": ("dy",),
    "depth_to_space": ("x",),
    "space_to_depth": ("x",),
}
"""The arrays that each op takes."""

_BLOCK_OPTIONS = ("layout", "block", "mode")
_POOL_OPTIONS = (
    *("layout", "window", "strides", "padding", "dilation", "ceil_mode"),
    *("return_indices", "count_include_pad", "divisor"),
)


class Plan:
    """A validated problem with its kernel chosen. Make one with `poolkit.plan`.

    It is immutable, holds no data, can be pickled, and is safe to share between threads. `str`
    gives its one-line problem string.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _core.Plan) -> None:
        self._native = native

    @property
    def op(self) -> str:
        """The op's name."""
        return self._native.op

    @property
    def dtype(self) -> str:
        """The name of the element type."""
        return self._native.dtype

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of the forward op's input, for a gradient too."""
        return self._native.input_shape

    @property
    def forward_shape(self) -> tuple[int, ...]:
        """The shape of the forward op's output: that of `dy`, for a gradient."""
        return self._native.forward_shape

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of the result."""
        return self._native.output_shape

    @property
    def padding(self) -> tuple[tuple[int, int], ...]:
        """(before, after) for each tensor axis, with the "same" modes worked out."""
        return self._native.padding

    @property
    def kernel(self) -> str:
        """The kernel that C-contiguous arrays get, or "none" if the result is empty."""
        return self._native.kernel

    def __call__(
        self, *arrays: Any, indices: Any = None, check: bool = True, out: Any = None
    ) -> Any:
        """Runs the op on its arrays: `x`, `(x, dy)`, `(x, ddx)`, or `dy` for `avg_pool_grad`.

        `indices` and `check` are those of `max_pool_grad`, and `out` is that of every op.
        """
        op = self._native.op
        names = INPUTS[op]
        if len(arrays) != len(names):
            raise refusal(
                op, "arrays", f"must be ({', '.join(names)}) but {len(arrays)} were given"
            )
        if op == "max_pool_grad":
            x = read_x_for_grad(arrays[0], indices)
            if x.array is None and tuple(arrays[0]) != self.input_shape:
                complaint = (
                    f"must have shape {list(self.input_shape)} but has shape {list(arrays[0])}"
                )
                raise refusal(op, "x", complaint)
            return execute_max_grad(self._native, x, read(op, "dy", arrays[1]), indices, out, check)
        if indices is not None:
            raise refusal(op, "indices", "apply only to max_pool_grad")
        inputs = [
            read(op, name, array, op in REARRANGEMENTS)
            for name, array in zip(names, arrays, strict=True)
        ]
        return execute(self._native, inputs, out, check)

    def __str__(self) -> str:
        return self._native.problem

    def __repr__(self) -> str:
        return f"<poolkit.Plan {self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return plan_from_string, (str(self),)


def plan(op: str, input_shape: Shape, dtype: Any, **options: Any) -> Plan:
    """Validates a problem and chooses its kernel, without any data.

    Args:
        op: The name of an array function, such as "max_pool".
        input_shape: The shape of the forward op's input, for a gradient too.
        dtype: A name such as "float32", or a dtype of NumPy, JAX or PyTorch.
        **options: That function's other arguments, by name.

    Example:
        >>> import poolkit
        >>> stem = poolkit.plan("max_pool", (1, 64, 112, 112), "float32", layout="NCHW", window=3,
        ...                     strides=2, padding="same")
        >>> stem.output_shape, stem.padding
        ((1, 64, 56, 56), ((0, 0), (0, 0), (0, 1), (0, 1)))
    """
    op = _core.op_name(op)
    known = _BLOCK_OPTIONS if op in REARRANGEMENTS else _POOL_OPTIONS
    for name in options:
        if name not in known:
            raise refusal(op, name, f"is not one of its options, which are {', '.join(known)}")
    for name in known[:2]:
        if name not in options:
            raise refusal(op, name, "is required")
    create = _core.plan_rearrangement if op in REARRANGEMENTS else _core.plan_pool
    return Plan(create(op, input_shape, _dtypes.name_from(op, dtype), **options))


def plan_from_string(problem: str) -> Plan:
    """The plan of a one-line problem string, as `str(plan)` and POOLKIT_VERBOSE=1 write it.

    Example:
        >>> import poolkit
        >>> poolkit.plan_from_string("avg_pool shape=8,8 layout=HW window=2").output_shape
        (4, 4)
    """
    op, shape, dtype, options = _core.parse(problem, (), "float32", "")
    if not shape:
        raise refusal(op, "shape", "is required, for example shape=1,64,112,112")
    return plan(op, shape, dtype, **options)
