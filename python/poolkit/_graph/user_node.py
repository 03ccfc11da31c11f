"""A user's functions, as the binding calls them."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from .. import _core
from .._arrays.inputs import read_array
from .._arrays.literals import is_plain, read_like
from .._base import dtypes
from .._base.errors import BadResultError, InvalidArgumentError, refusal, shown
from .._base.operand import Operand
from .._base.symbolic import Symbolic
from .._cuda.tensor import CudaView
from .tensors import array_of

_OP = "user_node"


class _Graph(Protocol):
    """What a user's gradient function needs of a `Graph`."""

    def _wrap(self, native: _core.Value) -> Any: ...
    def _read_value(self, op: str, argument: str, given: Any, dtype: str) -> Any: ...


@contextlib.contextmanager
def _checking_result() -> Iterator[None]:
    """Marks errors as faults in a function's result, as opposed to errors that it raised."""
    try:
        yield
    except InvalidArgumentError as error:
        raise BadResultError(str(error).removeprefix(f"{_OP}: "), error.argument or "") from None


def _items(argument: str, given: object, count: int, each: str) -> list[Any]:
    if isinstance(given, list | tuple) and len(given) == count:
        return list(given)
    raise refusal(
        _OP, argument, f"must give a list of {count}, one for each {each}, but gave {shown(given)}"
    )


class Callbacks:
    """The binding calls `types`, `compute` and `gradient`, and reports what they raise."""

    def __init__(
        self,
        graph: _Graph,
        fn: Callable[..., Any],
        input_dtypes: list[str],
        shape: Any,
        dtype: Any,
        gradient: Callable[..., Any] | None,
    ) -> None:
        if not callable(fn):
            raise refusal(_OP, "fn", f"must be a function but is {shown(fn)}")
        if not (gradient is None or callable(gradient)):
            raise refusal(_OP, "gradient", f"must be a function but is {shown(gradient)}")
        if not input_dtypes and (shape is None or dtype is None):
            argument = "shape" if shape is None else "dtype"
            raise refusal(_OP, argument, "is required, since there is no input")
        self.has_list = isinstance(dtype, list | tuple)
        given = dtype if self.has_list else [input_dtypes[0] if dtype is None else dtype]
        self._dtypes = [dtypes.full_name_from(_OP, entry) for entry in given]
        self._input_dtypes = input_dtypes
        self._graph = weakref.ref(graph)
        self._fn, self._gradient = fn, gradient
        self._shape = shape
        self._output_shapes: list[tuple[Any, ...]] = []
        """The shapes inferred when the node was added."""

    def _per_output(self, argument: str, given: object) -> list[Any]:
        return _items(argument, given, len(self._dtypes), "dtype") if self.has_list else [given]

    def types(self, shapes: list[tuple[Any, ...]]) -> list[tuple[str, tuple[Any, ...]]]:
        if self._shape is None:
            found = [shapes[0]] * len(self._dtypes)
        else:
            given = self._shape(*shapes) if callable(self._shape) else self._shape
            with _checking_result():
                found = list(map(_core.partial_shape, self._per_output("shape", given)))
            if not callable(self._shape):  # The caller may go on to change its list.
                self._shape = found if self.has_list else found[0]
        self._output_shapes = self._output_shapes or found
        return list(zip(self._dtypes, found, strict=True))

    def compute(self, tensors: list[Any]) -> list[Operand]:
        given = self._fn(*map(array_of, tensors, self._input_dtypes))
        with _checking_result():
            results = self._per_output("fn", given)
            return [self._read_output(*entry) for entry in enumerate(results)]

    def _read_output(self, position: int, result: Any) -> Operand:
        name, dtype = f"output {position}", self._dtypes[position]
        if is_plain(result):
            return read_like(_OP, name, result, dtype, self._output_shapes[position])
        operand = read_array(_OP, name, result)
        if operand.dtype != dtype:
            raise refusal(_OP, name, f"must have dtype {dtype} but has dtype {operand.dtype}")
        if type(operand.array) is CudaView:
            _core.synchronize(operand.array.device, operand.array.stream)
        return operand

    def gradient(self, *natives: list[_core.Value]) -> list[_core.Value | None]:
        graph = self._graph()
        assert graph is not None, "Its values are being differentiated."
        assert self._gradient is not None, "The library was told if there is none."
        given = self._gradient(*([graph._wrap(native) for native in part] for part in natives))
        with _checking_result():
            alone = [given] if given is None or isinstance(given, Symbolic) else given
            results = _items("gradient", alone, len(self._input_dtypes), "input")
            return [
                None
                if result is None
                else graph._read_value(_OP, "gradient", result, dtype)._native
                for result, dtype in zip(results, self._input_dtypes, strict=True)
            ]
