"""Graphs, and the nodes that start them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, SupportsIndex

import numpy as np

from . import _core, _dtypes, _nodes, _scopes
from ._arrays import Operand, read_array
from ._errors import refusal, shown
from ._numbers import is_plain, read_numbers
from ._outputs import result_of
from ._user_node import Callbacks
from ._value import Value


class Graph:
    """Ops whose extents may be unknown until a `Session` runs them.

    An array function that is given a `Value` adds a node to that value's graph. Nodes never change,
    and any thread may add one at any time.

    Example:
        >>> import poolkit
        >>> g = poolkit.Graph()
        >>> x = g.placeholder("float32", [None, 8, 8], name="x")
        >>> poolkit.max_pool(x, 2, layout="NHW")
        <poolkit.Value 'max_pool' float32[?, 4, 4]>
    """

    __slots__ = ("__weakref__", "_callbacks", "_native")

    def __init__(self) -> None:
        self._native = _core.Graph()
        # The library only borrows these. Each value and each session holds the graph.
        self._callbacks: list[Callbacks] = []

    def placeholder(
        self, dtype: Any, shape: Sequence[SupportsIndex | None], name: str | None = None
    ) -> Value:
        """A value that each run is fed. An extent of None may differ from run to run."""
        dtype = _dtypes.name_from("placeholder", dtype)
        return Value(self, _nodes.add(self, self._native.placeholder, dtype, shape, name=name))

    def constant(self, array: Any, dtype: Any = None, name: str | None = None) -> Value:
        """A copy of an array of the host, a number or nested lists.

        With `dtype`, elements are converted as a comparison converts a Python scalar.
        """
        op = "constant"
        wanted = None if dtype is None else _dtypes.full_name_from(op, dtype)
        if is_plain(array):
            return _nodes.value_of(self, op, read_numbers(op, "array", array, wanted), name)
        operand = read_array(op, "array", array)
        if wanted not in (None, operand.dtype) and isinstance(operand.array, np.ndarray):
            elements = result_of(op, Operand(operand.array, operand.dtype, None, operand.code))
            operand = read_numbers(op, "array", elements, wanted)
        return _nodes.value_of(self, op, operand, name)

    def user_node(
        self,
        fn: Callable[..., Any],
        inputs: Value | Sequence[Any],
        *,
        shape: Any = None,
        dtype: Any = None,
        gradient: Callable[[list[Value], list[Value], list[Value]], Any] | None = None,
        on_device: bool = False,
        name: str | None = None,
    ) -> Any:
        """A node that calls `fn`, which may happen on any thread, and on several at once.

        Args:
            fn: Takes a NumPy array for each input, which it may keep or change. Returns an array,
                or a list or tuple with one for each output.
            inputs: Values. Arrays and numbers among them become constants, of NumPy's dtype.
            shape: The output's shape, with None where unknown, or a function from the inputs'
                shapes to it. That is called now and again as extents become known, so it may be
                given None. The default is the first input's shape.
            dtype: The output's dtype, by default the first input's. A list of them makes several
                outputs, and `shape` is then, or then returns, a list too.
            gradient: Takes lists of the inputs, the outputs and the outputs' gradients, adds
                nodes, and returns each input's gradient. None means zeros.
            on_device: In a CUDA session, give `fn` a `CudaTensor` for each input instead.
            name: The node's name.

        Returns:
            A value, or with a list of dtypes a tuple of them.

        Example:
            >>> import numpy as np, poolkit
            >>> g = poolkit.Graph()
            >>> x = g.placeholder("float32", [None, 3])
            >>> sums = g.user_node(lambda a: a.sum(axis=1), [x], shape=lambda s: s[:1])
            >>> poolkit.Session(g).run(sums, {x: [[1, 2, 3]]})
            array([6.], dtype=float32)
        """
        op = "user_node"
        given = _nodes.listed(op, "inputs", inputs)
        values = [_nodes.read_value(self, op, "inputs", entry) for entry in given]
        callbacks = Callbacks(self, fn, values, shape, dtype, gradient)
        self._callbacks.append(callbacks)
        natives = [value._native for value in values]
        arguments = callbacks, gradient is not None, on_device, natives
        added = _nodes.add(self, self._native.user_node, *arguments, name=name)
        outputs = tuple(Value(self, native) for native in added)
        return outputs if callbacks.has_list else outputs[0]

    def scope(self, prefix: str) -> AbstractContextManager[None]:
        """Puts `prefix/` before the names of the nodes that this thread or task adds inside it."""
        return _scopes.entered(self, prefix)

    def add_output(self, value: Value, name: str) -> None:
        """Lists a value among the graph's results, under a name that no other value has."""
        if not isinstance(value, Value):
            raise refusal("add_output", "value", f"must come from a graph but is {shown(value)}")
        self._native.add_output(value._native, name)

    @property
    def inputs(self) -> list[Value]:
        """The placeholders, in the order in which they were added."""
        return [Value(self, native) for native in self._native.inputs()]

    @property
    def outputs(self) -> dict[str, Value]:
        """What `add_output` was given, in that order."""
        return {name: Value(self, native) for name, native in self._native.outputs()}

    def __getitem__(self, name: str) -> Value:
        """The value with this name, or the output."""
        return Value(self, self._native.find(name))

    def __contains__(self, name: object) -> bool:
        try:
            self._native.find(name)
        except ValueError:
            return False
        return True

    __iter__ = None
