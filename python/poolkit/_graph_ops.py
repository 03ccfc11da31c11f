"""The ops that only graphs have, since array libraries have their own."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, SupportsIndex

from . import _core, _dtypes, _nodes
from ._errors import refusal
from ._types import Extents, PerAxis
from ._value import Value, value_behind


def _add(
    op: str,
    builder: Callable[..., _core.Value],
    x: Value,
    *options: object,
    name: object,
    arguments: dict[str, Value] | None = None,
) -> Value:
    graph = _nodes.graph_among(op, "x", [x, *(arguments or {}).values()])
    native = _nodes.read_value(graph, op, "x", x)._native
    return Value(
        graph, _nodes.add(graph, builder, native, *options, name=name, arguments=arguments)
    )


def concat(values: Sequence[Any], axis: SupportsIndex = 0, *, name: str | None = None) -> Value:
    """Joins values of one dtype and rank. Arrays and lists among them become constants.

    Example:
        >>> import poolkit
        >>> x = poolkit.Graph().placeholder("float32", [None, 3])
        >>> poolkit.concat([x, x], axis=-1).shape
        (None, 6)
    """
    op = "concat"
    given = _nodes.listed(op, "values", values)
    graph = _nodes.graph_among(op, "values", given)
    dtype = next(entry.dtype for entry in given if isinstance(entry, Value))
    natives = [_nodes.read_value(graph, op, "values", entry, dtype)._native for entry in given]
    return Value(graph, _nodes.add(graph, _core.concat, natives, axis, name=name))


def reshape_to_value(
    x: Value, extents: Value, known: Sequence[Any], zero_keeps: bool = False, name: object = None
) -> Value:
    """`known` has None where an extent is not. A second node tells later ones the others."""
    with extents.graph.scope(name) if name and isinstance(name, str) else nullcontext():
        exact = reshape(x, extents, zero_keeps=zero_keeps)
    told = ["same" if extent is None else extent for extent in known]
    return _add("reshape", _core.reshape, exact, told, zero_keeps, name=name)


def _extent_vector(x: Value, axis: int, extent: Any) -> Any:
    if isinstance(extent, Value):
        if extent.ndim != 0 or extent.dtype not in ("int32", "int64"):
            complaint = f"must hold only values that are one int32 or int64 but holds {extent!r}"
            raise refusal("reshape", "shape", complaint)
        return reshape(cast(extent, "int64"), [1])
    return slice(shape_of(x), [axis], [axis + 1]) if extent == "same" else [extent]


def reshape(
    x: Value,
    shape: Value | SupportsIndex | Sequence[SupportsIndex | Value | str],
    *,
    zero_keeps: bool = False,
    name: str | None = None,
) -> Value:
    """The same elements in row-major order. Nothing is copied.

    Args:
        x: A value.
        shape: One extent may be -1, for what is left. "same" keeps the extent that `x` has on that
            axis, and a value such as `shape_of(y)[0]` gives one. Or a value that holds all the
            extents, or another value's own `shape`.
        zero_keeps: Whether 0 also keeps the extent, as in ONNX.
        name: The node's name.

    Example:
        >>> import poolkit
        >>> x = poolkit.Graph().placeholder("float32", [None, 3, 4])
        >>> poolkit.reshape(x, ["same", -1]).shape
        (None, 12)
    """
    op = "reshape"
    if isinstance(shape, Value):
        return _add(op, _core.reshape, x, (), zero_keeps, name=name, arguments={"shape": shape})
    if (model := value_behind(shape)) is not None:
        return reshape_to_value(x, shape_of(model), model.shape, name=name)
    if isinstance(shape, list | tuple) and any(isinstance(extent, Value) for extent in shape):
        vector = concat([_extent_vector(x, *entry) for entry in enumerate(shape)])
        known = [None if isinstance(extent, Value) or extent == -1 else extent for extent in shape]
        return reshape_to_value(x, vector, known, zero_keeps, name)
    extents = shape if hasattr(shape, "__len__") else [shape]
    return _add(op, _core.reshape, x, extents, zero_keeps, name=name)


def transpose(
    x: Value, axes: Sequence[SupportsIndex] | None = None, *, name: str | None = None
) -> Value:
    """Axis i of the result is `axes[i]` of `x`. None reverses the axes.

    Example:
        >>> import poolkit
        >>> x = poolkit.Graph().placeholder("float32", [None, 3, 4])
        >>> poolkit.transpose(x, [0, 2, 1]).shape
        (None, 4, 3)
    """
    if axes is None and isinstance(x, Value):
        axes = range(x.ndim)[::-1]
    return _add("transpose", _core.transpose, x, axes, name=name)


def slice(
    x: Value,
    starts: Extents,
    stops: Extents,
    steps: Extents | None = None,
    axes: PerAxis | None = None,
    *,
    name: str | None = None,
) -> Value:
    """`start:stop:step` along each of `axes`, as in NumPy. `x[...]` is usually shorter.

    `starts`, `stops` and `steps` may be values. `axes` are by default the first ones.

    Example:
        >>> import poolkit
        >>> x = poolkit.Graph().placeholder("float32", [None, 9])
        >>> poolkit.slice(x, [1], [-1], [2], axes=[1]).shape
        (None, 4)
    """
    bounds = {"starts": starts, "stops": stops} | ({} if steps is None else {"steps": steps})
    arguments = {key: given for key, given in bounds.items() if isinstance(given, Value)}
    lists: dict[str, object] = {key: given for key, given in bounds.items() if key not in arguments}
    if axes is not None:
        lists["axes"] = axes
    return _add("slice", _core.slice, x, lists, name=name, arguments=arguments)


def cast(x: Value, dtype: Any, *, name: str | None = None) -> Value:
    """Converts between floating types, integer types and bool.

    Example:
        >>> import poolkit
        >>> poolkit.cast(poolkit.Graph().placeholder("uint8", [None]), "float32")
        <poolkit.Value 'cast' float32[?]>
    """
    return _add("cast", _core.cast, x, _dtypes.name_from("cast", dtype), name=name)


def shape_of(x: Value, *, name: str | None = None) -> Value:
    """The extents that `x` has in each run, as int64.

    Example:
        >>> import poolkit
        >>> poolkit.shape_of(poolkit.Graph().placeholder("float32", [None, 3]))
        <poolkit.Value 'shape_of' int64[2]>
    """
    return _add("shape_of", _core.shape_of, x, name=name)


def stop_gradient(x: Value, *, name: str | None = None) -> Value:
    """`x`, but a constant to `gradients`.

    Example:
        >>> import poolkit
        >>> g = poolkit.Graph()
        >>> x = g.constant([1.0, 2.0])
        >>> poolkit.Session(g).run(poolkit.gradients(poolkit.stop_gradient(x), x))
        array([0., 0.])
    """
    return _add("stop_gradient", _core.stop_gradient, x, name=name)
