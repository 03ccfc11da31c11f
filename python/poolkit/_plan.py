"""Plans: validate once, run many times."""

from typing import Any

from . import _core
from ._arrays.arguments import read_inputs
from ._base import dtypes
from ._base.errors import refusal
from ._base.operand import INPUTS, Operand
from ._base.symbolic import Symbolic
from ._base.types import Shape
from ._core import call
from ._dispatch import run_plan


def _with_unknowns(shape: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(None if extent == _core.UNKNOWN_EXTENT else extent for extent in shape)


class Plan:
    """A validated problem, which keeps the kernels that its runs choose.

    Make one with `poolkit.plan`. It is immutable, holds no data, can be pickled, and is safe to
    share between threads. `str` gives its one-line problem string.
    """

    __slots__ = ("_names", "_native")

    def __init__(self, native: _core.Plan) -> None:
        self._native = native
        self._names = [name for name, _, _ in native.inputs]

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
    def forward_shape(self) -> tuple[Any, ...]:
        """The shape of the forward op's output: that of `dy`, for a gradient."""
        return _with_unknowns(self._native.forward_shape)

    @property
    def output_shape(self) -> tuple[Any, ...]:
        """The shape of the result. For `where` it is (None, rank), as the count depends on data."""
        return _with_unknowns(self._native.output_shape)

    @property
    def inputs(self) -> tuple[tuple[str, str, tuple[int, ...]], ...]:
        """The name, dtype and shape of each array that a call takes, in order.

        Indices may also be int32, and boxes of any floating type.
        """
        return tuple(self._native.inputs)

    @property
    def padding(self) -> tuple[tuple[int, int], ...]:
        """(before, after) for each tensor axis, with the "same" modes worked out."""
        return self._native.padding

    @property
    def kernel(self) -> str:
        """The CPU kernel that C-contiguous arrays get, or "none" if the result is empty.

        The name is a diagnostic, which may change in any release.
        """
        return self._native.kernel

    def __call__(
        self, *arrays: Any, indices: Any = None, check: bool = True, out: Any = None
    ) -> Any:
        """Runs the op on the arrays that `inputs` lists.

        `indices`, `check` and `out` are those of the op's function.
        """
        native, names = self._native, self._names
        if indices is not None and names[len(arrays) :] == ["indices"]:
            arrays, indices = (*arrays, indices), None
        if len(arrays) != len(names):
            message = f"must be ({', '.join(names)}) but {len(arrays)} were given"
            raise refusal(self.op, "arrays", message)
        if indices is not None:
            if [spec.name for spec in INPUTS[self.op][len(names) :]] != ["indices"]:
                message = (
                    "apply only to max_pool_grad and the other gradients of ops that return them"
                )
                raise refusal(self.op, "indices", message)
            arrays = (*arrays, indices)
        result = call(native, arrays, None, out, check)
        return (
            run_plan(native, self._read(arrays), out, check) if result is NotImplemented else result
        )

    def _read(self, arrays: tuple[Any, ...]) -> list[Operand]:
        native, op = self._native, self._native.op
        # The options matter only to whether a shape may stand in for `x`.
        options = native.options if isinstance(arrays[0], tuple | list) else {}
        for (name, _), value in zip(INPUTS[op], arrays, strict=False):
            if isinstance(value, Symbolic):
                message = (
                    f"is a value of a graph, which a plan cannot take. Call poolkit.{op} with it"
                )
                raise refusal(op, name, message)
        return read_inputs(op, arrays, options, native.dtype)

    def __str__(self) -> str:
        return self._native.problem

    def __repr__(self) -> str:
        return f"<poolkit.Plan {self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return plan_from_string, (str(self),)


def plan(
    op: str, input_shape: Shape, dtype: Any, *, other_shape: Shape | None = None, **options: Any
) -> Plan:
    """Validates a problem, without any data.

    Args:
        op: The name of an array function, such as "max_pool".
        input_shape: The shape of the forward op's input, for a gradient too.
        dtype: A name such as "float32", or a dtype of NumPy, PyTorch, JAX or TensorFlow.
        other_shape: The shape of `boxes`, of a comparison's `b`, or of the `indices` of `gather`.
            The box ops require it. For the others, None means rank 0.
        **options: That function's other arguments, by name. A filter's `dtype` is `result_dtype`.

    Example:
        >>> import poolkit
        >>> stem = poolkit.plan("max_pool", (1, 64, 112, 112), "float32", layout="NCHW", window=3,
        ...                     strides=2, padding="same")
        >>> stem.output_shape, stem.padding
        ((1, 64, 56, 56), ((0, 0), (0, 0), (0, 1), (0, 1)))
    """
    op = _core.op_name(op)
    if options.get("result_dtype") is not None:
        options["result_dtype"] = dtypes.name_from(op, options["result_dtype"])
    return Plan(_core.plan(op, input_shape, dtypes.name_from(op, dtype), options, other_shape))


def plan_from_string(problem: str) -> Plan:
    """The plan of a one-line problem string, as `str(plan)` and POOLKIT_VERBOSE=1 write it.

    Example:
        >>> import poolkit
        >>> poolkit.plan_from_string("avg_pool shape=8,8 layout=HW window=2").output_shape
        (4, 4)
    """
    op, shape, dtype, other_shape, options = _core.parse(problem)
    if shape is None:
        raise refusal(op, "shape", "is required, for example shape=1,64,112,112")
    return plan(op, shape, dtype or dtypes.default_for(op), other_shape=other_shape, **options)
