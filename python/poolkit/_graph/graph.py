"""Graphs and their values."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from numbers import Number
from typing import Any, NamedTuple, NoReturn, SupportsIndex, TypeVar

import numpy as np

from .. import _core
from .._arrays.inputs import read, read_array
from .._arrays.literals import is_plain, read_numbers
from .._arrays.outputs import result_like
from .._base import dtypes
from .._base.errors import PoolkitError, blame, copying, refusal, shown
from .._base.operand import Operand
from .._base.symbolic import Symbolic, SymbolicShape, symbolic_options, value_behind
from .._base.types import Options
from .indexing import indexed
from .user_node import Callbacks

# The open `Graph.scope` blocks of this thread or task, as (graph, prefix), outermost first.
_scopes: ContextVar[tuple[tuple[object, str], ...]] = ContextVar("poolkit.scopes", default=())

Added = TypeVar("Added")


class NodeOptions(NamedTuple):
    """As the binding takes them."""

    name: object
    scope: str
    arguments: dict[str, _core.Value]
    """The lists among the op's options that values give."""
    check: object


class Value(Symbolic):
    """One output of a node. It has a dtype and a shape, but no elements until a `Session` runs it.

    Values are hashable, and `==` says whether two are the same output; `poolkit.equal` compares
    elements. `value[...]` adds the nodes for NumPy's basic indexing, or for one list, array or
    value of indices.
    """

    __slots__ = ("_dtype", "_graph", "_hash", "_name", "_native")

    def __init__(self, graph: Graph, native: _core.Value) -> None:
        self._native = native
        self._graph = graph
        self._name = native.name
        self._dtype = native.dtype
        self._hash = hash((graph, self._name))

    @property
    def graph(self) -> Graph:
        """The graph that it belongs to."""
        return self._graph

    @property
    def name(self) -> str:
        """The node's name, with such as ":1" for an output after its first."""
        return self._name

    @property
    def dtype(self) -> str:
        """The name of the element type."""
        return self._dtype

    @property
    def shape(self) -> SymbolicShape:
        """The extent of each axis, or None where it is unknown."""
        shape = SymbolicShape(self._native.shape)
        shape.value = self
        return shape

    @property
    def ndim(self) -> int:
        """The rank, which is always known."""
        return len(self._native.shape)

    def __getitem__(self, key: Any) -> Value:
        return indexed(self, key)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Value):
            return self._graph is other._graph and self._name == other._name
        if isinstance(other, Number) or hasattr(other, "__array__"):
            raise TypeError(f"== and != do not compare the elements of {self!r}. Use poolkit.equal")
        return NotImplemented

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        raise self._refusal("has no truth value")

    def __iter__(self) -> NoReturn:
        raise self._refusal("cannot be iterated")

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise self._refusal("has no elements")

    def _record(
        self, op: str, operands: list[Operand], options: Options, check: object, name: object
    ) -> Value | tuple[Value, ...]:
        graph = self._graph
        dtype = next(operand.dtype for operand in operands if operand.array is not None)
        values = [
            graph._value_of_shape(op, operand.source, dtype)
            if operand.array is None
            else graph._value_of(op, operand)
            for operand in operands
        ]
        arguments = symbolic_options(op, options)
        fixed = {key: given for key, given in options.items() if key not in arguments}
        natives = [value._native for value in values]
        added = graph._add(
            _core.add_op, op, natives, fixed, name=name, arguments=arguments, check=check
        )
        outputs = tuple(Value(graph, native) for native in added)
        return outputs[0] if len(outputs) == 1 else outputs

    def _then(
        self,
        builder: Callable[..., _core.Value],
        *options: object,
        name: object = None,
        arguments: Mapping[str, Value] | None = None,
    ) -> Value:
        """The output of a new node whose only input is this value."""
        graph = self._graph
        return Value(
            graph, graph._add(builder, self._native, *options, name=name, arguments=arguments)
        )

    def _refusal(self, message: str) -> TypeError:
        return TypeError(f"{self!r} {message}. Session.run computes it")

    def __repr__(self) -> str:
        extents = ", ".join("?" if extent is None else str(extent) for extent in self.shape)
        return f"<poolkit.Value {self.name!r} {self.dtype}[{extents}]>"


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
        dtype = dtypes.name_from("placeholder", dtype)
        return Value(self, self._add(self._native.placeholder, dtype, shape, name=name))

    def constant(self, array: Any, dtype: Any = None, name: str | None = None) -> Value:
        """A copy of an array of the host, a number or nested lists.

        With `dtype`, elements are converted as a comparison converts a Python scalar.
        """
        op = "constant"
        wanted = None if dtype is None else dtypes.full_name_from(op, dtype)
        if is_plain(array):
            return self._value_of(op, read_numbers(op, "array", array, wanted), name)
        operand = read_array(op, "array", array)
        if wanted not in (None, operand.dtype) and isinstance(operand.array, np.ndarray):
            elements = result_like(op, operand._replace(source=None), operand.array)
            operand = read_numbers(op, "array", elements, wanted)
        return self._value_of(op, operand, name)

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
        given = listed(op, "inputs", inputs)
        values = [self._read_value(op, "inputs", entry) for entry in given]
        callbacks = Callbacks(self, fn, [value.dtype for value in values], shape, dtype, gradient)
        self._callbacks.append(callbacks)
        natives = [value._native for value in values]
        arguments = callbacks, gradient is not None, on_device, natives
        added = self._add(self._native.user_node, *arguments, name=name)
        outputs = tuple(Value(self, native) for native in added)
        return outputs if callbacks.has_list else outputs[0]

    @contextlib.contextmanager
    def scope(self, prefix: str) -> Iterator[None]:
        """Puts `prefix/` before the names of the nodes that this thread or task adds inside it."""
        if not isinstance(prefix, str):
            raise refusal("scope", "prefix", f"must be a string but is {shown(prefix)}")
        token = _scopes.set((*_scopes.get(), (self, prefix)))
        try:
            yield
        finally:
            _scopes.reset(token)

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

    def _add(
        self,
        builder: Callable[..., Added],
        *inputs: object,
        name: object = None,
        arguments: Mapping[str, Value] | None = None,
        check: object = True,
    ) -> Added:
        """Calls a function of the binding that adds a node."""
        scope = "/".join(prefix for owner, prefix in _scopes.get() if owner is self and prefix)
        natives = {key: value._native for key, value in (arguments or {}).items()}
        try:
            return builder(*inputs, NodeOptions(name, scope, natives, check))
        except PoolkitError as error:
            # The binding refuses an argument of the wrong type without naming the node.
            if error.node is None and isinstance(name, str) and name:
                blame(error, f"{scope}/{name}" if scope else name)
            raise

    def _wrap(self, native: _core.Value) -> Value:
        return Value(self, native)

    def _value_of(self, op: str, operand: Operand, name: object = None) -> Value:
        """The operand's value, or a constant with a copy of its array."""
        array = operand.array
        if isinstance(array, Value):
            return array
        if not isinstance(array, tuple) and not array.dtype.isnative:
            with copying(op, "a constant"):
                operand = operand._replace(array=array.astype(array.dtype.newbyteorder("=")))
        try:
            return Value(self, self._add(self._native.constant, [operand], name=name))
        except PoolkitError as error:
            if error.op != op:  # The caller asked for an op, and not for the constant it needs.
                error.args, error.op = (f"{op}: {error}",), op
            raise

    def _value_of_shape(self, op: str, shape: Any, dtype: str) -> Value:
        """A value of this shape, for an op that does not read its elements."""
        if isinstance(value := value_behind(shape), Value):
            return value
        if isinstance(shape, tuple | list) and any(extent is None for extent in shape):
            message = "has an unknown extent, so it must be a value or a value's own shape"
            raise refusal(op, "input_shape", message)
        return Value(self, self._add(self._native.zeros, op, dtype, shape))

    def _read_value(self, op: str, argument: str, given: Any, dtype: str | None = None) -> Value:
        """A value as it is, or a constant. Only numbers and lists are converted to `dtype`."""
        if is_plain(given):
            return self._value_of(op, read_numbers(op, argument, given, dtype))
        return self._value_of(op, read(op, argument, given))


def graph_among(op: str, argument: str, candidates: Iterable[object]) -> Graph:
    """The graph of the first value. The library refuses the values of any other."""
    candidates = list(candidates)
    for candidate in candidates:
        if isinstance(candidate, Value):
            return candidate.graph
    given = f"is {shown(candidates[0])}" if candidates else "is empty"
    raise refusal(op, argument, f"must come from a graph but {given}")


def listed(op: str, argument: str, given: object) -> list[Any]:
    """The items of a list or tuple, or one value alone."""
    if isinstance(given, Value):
        return [given]
    if isinstance(given, list | tuple):
        return list(given)
    raise refusal(op, argument, f"must be a value or a list of them but is {shown(given)}")
