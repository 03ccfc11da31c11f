"""A user's functions, as the binding calls them."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from . import _core, _dtypes, _nodes, _results
from ._arrays import Operand, read_array
from ._cuda_tensor import CudaView
from ._errors import BadResultError, InvalidArgumentError, refusal, shown
from ._numbers import is_plain, read_like
from ._value import Value

if TYPE_CHECKING:
    from ._graph import Graph

_OP = "user_node"


@contextlib.contextmanager
def _judging() -> Iterator[None]:
    """Tells a refusal of what a function returned from an error that the function raised."""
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
        graph: Graph,
        fn: Callable[..., Any],
        inputs: list[Value],
        shape: Any,
        dtype: Any,
        gradient: Callable[..., Any] | None,
    ) -> None:
        if not callable(fn):
            raise refusal(_OP, "fn", f"must be a function but is {shown(fn)}")
        if not (gradient is None or callable(gradient)):
            raise refusal(_OP, "gradient", f"must be a function but is {shown(gradient)}")
        if not inputs and (shape is None or dtype is None):
            argument = "shape" if shape is None else "dtype"
            raise refusal(_OP, argument, "is required, since there is no input")
        self.has_list = isinstance(dtype, list | tuple)
        dtypes = dtype if self.has_list else [inputs[0].dtype if dtype is None else dtype]
        self._dtypes = [_dtypes.full_name_from(_OP, entry) for entry in dtypes]
        self._input_dtypes = [value.dtype for value in inputs]
        self._graph = weakref.ref(graph)
        self._fn, self._gradient = fn, gradient
        self._shape = shape
        self._output_shapes: list[tuple[Any, ...]] = []
        """As the node was added."""

    def _per_output(self, argument: str, given: object) -> list[Any]:
        return _items(argument, given, len(self._dtypes), "dtype") if self.has_list else [given]

    def types(self, shapes: list[tuple[Any, ...]]) -> list[tuple[str, tuple[Any, ...]]]:
        if self._shape is None:
            found = [shapes[0]] * len(self._dtypes)
        else:
            given = self._shape(*shapes) if callable(self._shape) else self._shape
            with _judging():
                found = list(map(_core.partial_shape, self._per_output("shape", given)))
            if not callable(self._shape):  # The caller may go on to change its list.
                self._shape = found if self.has_list else found[0]
        self._output_shapes = self._output_shapes or found
        return list(zip(self._dtypes, found, strict=True))

    def compute(self, tensors: list[Any]) -> list[Operand]:
        given = self._fn(*map(_results.array_of, tensors, self._input_dtypes))
        with _judging():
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
        given = self._gradient(*([Value(graph, native) for native in part] for part in natives))
        with _judging():
            alone = [given] if given is None or isinstance(given, Value) else given
            results = _items("gradient", alone, len(self._input_dtypes), "input")
            return [
                None
                if result is None
                else _nodes.read_value(graph, _OP, "gradient", result, dtype)._native
                for result, dtype in zip(results, self._input_dtypes, strict=True)
            ]
