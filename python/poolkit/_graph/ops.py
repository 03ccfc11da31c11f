"""The functions that only graphs have: shape ops, casts and `gradients`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, SupportsIndex, overload

from .. import _core
from .._base import dtypes
from .._base.errors import refusal, shown
from .._base.symbolic import value_behind
from .._base.types import Extents, PerAxis
from .graph import Value, graph_among, listed
from .indexing import slice_arguments


def _add(
    op: str,
    builder: Callable[..., _core.Value],
    x: Value,
    *options: object,
    name: object,
    arguments: dict[str, Value] | None = None,
) -> Value:
    graph = graph_among(op, "x", [x, *(arguments or {}).values()])
    return graph._read_value(op, "x", x)._then(builder, *options, name=name, arguments=arguments)


def concat(values: Sequence[Any], axis: SupportsIndex = 0, *, name: str | None = None) -> Value:
    """Joins values of one dtype and rank. Arrays and lists among them become constants.

    Example:
        >>> import poolkit
        >>> x = poolkit.Graph().placeholder("float32", [None, 3])
        >>> poolkit.concat([x, x], axis=-1).shape
        (None, 6)
    """
    op = "concat"
    given = listed(op, "values", values)
    graph = graph_among(op, "values", given)
    dtype = next(entry.dtype for entry in given if isinstance(entry, Value))
    natives = [graph._read_value(op, "values", entry, dtype)._native for entry in given]
    return Value(graph, graph._add(_core.concat, natives, axis, name=name))


def reshape_to_value(
    x: Value, extents: Value, known: Sequence[Any], zero_keeps: bool = False, name: object = None
) -> Value:
    """Reshapes to extents computed at run time. `known` has the static ones, and else None.

    A second reshape, which moves nothing, passes the static extents on to later nodes.
    """
    with extents.graph.scope(name) if name and isinstance(name, str) else nullcontext():
        exact = reshape(x, extents, zero_keeps=zero_keeps)
    static = ["same" if extent is None else extent for extent in known]
    return _add("reshape", _core.reshape, exact, static, zero_keeps, name=name)


def _extent_vector(x: Value, axis: int, extent: Any) -> Any:
    if isinstance(extent, Value):
        if extent.ndim != 0 or extent.dtype not in ("int32", "int64"):
            message = f"must hold only values that are one int32 or int64 but holds {extent!r}"
            raise refusal("reshape", "shape", message)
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
    lists, arguments = slice_arguments(starts, stops, steps, axes)
    return _add("slice", _core.slice, x, lists, name=name, arguments=arguments)


def cast(x: Value, dtype: Any, *, name: str | None = None) -> Value:
    """Converts between floating types, integer types and bool.

    Example:
        >>> import poolkit
        >>> poolkit.cast(poolkit.Graph().placeholder("uint8", [None]), "float32")
        <poolkit.Value 'cast' float32[?]>
    """
    return _add("cast", _core.cast, x, dtypes.name_from("cast", dtype), name=name)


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


def _values_in(argument: str, given: object) -> list[Value]:
    values = listed("gradients", argument, given)
    for value in values:
        if not isinstance(value, Value):
            raise refusal("gradients", argument, f"must come from a graph but hold {shown(value)}")
    return values


@overload
def gradients(ys: Value | Sequence[Value], xs: Value, seeds: Any = None) -> Value: ...
@overload
def gradients(
    ys: Value | Sequence[Value], xs: Sequence[Value], seeds: Any = None
) -> list[Value]: ...
def gradients(ys: Value | Sequence[Value], xs: Value | Sequence[Value], seeds: Any = None) -> Any:
    """Adds the nodes for the gradient of the sum of all elements of `ys`.

    Args:
        ys: A floating value, or a list of them.
        xs: Likewise. One that no y depends on gets zeros.
        seeds: The weights of the elements of `ys`: a value or an array of its shape and dtype, or
            for a list of `ys` a list of those.

    Returns:
        A value for one x, or a list for a list.

    Example:
        >>> import poolkit
        >>> g = poolkit.Graph()
        >>> x = g.placeholder("float32", [None])
        >>> dx = poolkit.gradients(poolkit.max_pool(x, 2, layout="W"), x)
        >>> poolkit.Session(g).run(dx, {x: [1, 5, 4, 2]}).tolist()
        [0.0, 1.0, 1.0, 0.0]
    """
    outputs, inputs = _values_in("ys", ys), _values_in("xs", xs)
    graph = graph_among("gradients", "ys", outputs)
    weights = []
    if seeds is not None:
        given = [seeds] if isinstance(ys, Value) else listed("gradients", "seeds", seeds)
        if len(given) != len(outputs):
            message = f"must be one for each of the {len(outputs)} ys but are {len(given)}"
            raise refusal("gradients", "seeds", message)
        weights = [
            graph._read_value("gradients", "seeds", seed, y.dtype)
            for seed, y in zip(given, outputs, strict=True)
        ]
    natives = ([value._native for value in part] for part in (outputs, inputs, weights))
    results = [Value(graph, native) for native in _core.gradients(*natives)]
    return results[0] if isinstance(xs, Value) else results
