"""The gradients of maxima and minima that JAX lacks: with window dilation or negative padding.

JAX's `select_and_scatter_add` has no window dilation, so this module has a primitive that does.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.export import is_symbolic_dim
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from ._custom_call import sharded_axes
from ._geometry import PARAMETERS, Windows

primitive = Primitive("dilated_select_and_scatter_add")
"""Takes `source` and `x`, and the parameters of JAX's primitive with `window_dilation` added."""


@functools.cache
def define() -> None:
    """It stays defined after `disable`, since a function from `jax.vjp` may still hold it."""
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))
    primitive.def_abstract_eval(lambda source, x, **_: x)
    ad.defjvp(primitive, lambda tangent, _, x, **rest: primitive.bind(tangent, x, **rest), None)
    ad.primitive_transposes[primitive] = _transpose
    batching.fancy_primitive_batchers[primitive] = _batch
    mlir.register_lowering(primitive, mlir.lower_fun(_with_xla, multiple_results=False))


def transpose_gather(
    stock: Callable[..., Any], cotangent: Any, tangent: Any, x: Any, /, **parameters: Any
) -> Any:
    """The transpose of `select_and_gather_add`, which is the tangent of a maximum or minimum."""
    is_dilated = any(dilation != 1 for dilation in parameters["window_dilation"])
    padding = parameters["padding"]
    crops = [(_negative_part(before), _negative_part(after)) for before, after in padding]
    if not (is_dilated or np.any(crops)) or not parameters.keys() <= PARAMETERS:
        return stock(cotangent, tangent, x, **parameters)

    # Base dilation and cropping are applied to x first, and undone on its gradient.
    rows = zip(crops, parameters.pop("base_dilation"), strict=True)
    config = [(before, after, base - 1) for (before, after), base in rows]
    kept = (
        (extent - 1) * (holes + 1) + 1 + before + after
        for extent, (before, after, holes) in zip(x.shape, config, strict=True)
    )
    if type(cotangent) is ad.Zero or any(
        not is_symbolic_dim(extent) and extent <= 0 for extent in (*kept, *cotangent.shape)
    ):
        return [ad.Zero(tangent.aval), None]
    parameters["padding"] = tuple(
        (before - _negative_part(before), after - _negative_part(after))
        for before, after in padding
    )
    if not is_dilated:
        del parameters["window_dilation"]
    scatter = primitive if is_dilated else lax.select_and_scatter_add_p
    if all(row == (0, 0, 0) for row in config):
        return [scatter.bind(cotangent, x, **parameters), None]
    padded = lax.pad(x, _identity(parameters["select_prim"], x.dtype), config)
    return [_unpadded(scatter.bind(cotangent, padded, **parameters), config), None]


def _negative_part(margin: Any) -> int:
    """A symbolic margin, as "SAME" gives under `jax.export`, cannot be compared with 0."""
    return 0 if is_symbolic_dim(margin) else min(int(margin), 0)


def _identity(select_prim: Any, dtype: Any) -> Any:
    """The identity of the maximum or minimum."""
    sign = -1 if select_prim is lax.ge_p else 1
    infinity = np.array(sign * np.inf, dtype)
    return infinity if np.isinf(infinity) else np.array(sign * jnp.finfo(dtype).max, dtype)


def _unpadded(array: Any, config: Sequence[tuple[int, int, int]]) -> Any:
    """The transpose of `lax.pad`."""
    edges = [(-before, -after, 0) for before, after, _ in config]
    array = lax.pad(array, np.zeros((), array.dtype), edges)
    return lax.slice(array, [0] * array.ndim, array.shape, [holes + 1 for *_, holes in config])


def _transpose(cotangent: Any, source: Any, x: Any, /, **parameters: Any) -> list[Any]:
    if type(cotangent) is ad.Zero:
        return [ad.Zero(source.aval), None]
    ones = (1,) * x.ndim
    return [lax.select_and_gather_add_p.bind(cotangent, x, base_dilation=ones, **parameters), None]


def _batch(
    mapping: Any, operands: Sequence[Any], axes: Sequence[int | None], /, **parameters: Any
) -> tuple[Any, int | None]:
    if all(axis is None for axis in axes):
        return primitive.bind(*operands, **parameters), None
    stacked = [
        batching.bdim_at_front(operand, axis, mapping.size, mapping.explicit_mesh_axis)
        for operand, axis in zip(operands, axes, strict=True)
    ]
    for name in ("window_dimensions", "window_strides", "window_dilation"):
        parameters[name] = (1, *parameters[name])
    parameters["padding"] = ((0, 0), *parameters["padding"])
    return primitive.bind(*stacked, **parameters), 0


def _with_xla(source: Any, x: Any, /, **parameters: Any) -> Any:
    """For other platforms, for `jax.export`, and for whatever else poolkit's kernel lacks."""
    function = functools.partial(_space_to_batch, **parameters)
    if sharded_axes(jax.typeof(x)):
        # JAX cannot pad or split an axis whose sharding is part of its type.
        sharding = jax.typeof(x).sharding
        with jax.sharding.use_abstract_mesh(sharding.mesh):
            return jax.sharding.auto_axes(function, out_sharding=sharding)(source, x)
    return function(source, x)


def _space_to_batch(source: Any, x: Any, /, *, select_prim: Any, **geometry: Any) -> Any:
    """Folds each dilated axis into rows as long as its dilation, where a window is a column.

    Such an axis gets a window at every element, and those that its stride skips get zeros.
    """
    x_config, source_config = [], []
    folded = []  # For each axis after folding: the extents of x and source, the window and stride.
    for axis, results in zip(Windows.of(x, **geometry).axes, source.shape, strict=True):
        before, after = axis.padding
        dilation = axis.window_dilation
        if dilation == 1 or axis.window == 1:
            x_config.append((before, after, 0))
            source_config.append((0, 0, 0))
            folded.append((before + axis.extent + after, results, axis.window, axis.stride))
            continue
        starts = (results - 1) * axis.stride + 1
        source_rows = (starts + dilation - 1) // dilation
        x_rows = source_rows + axis.window - 1
        x_config.append((before, x_rows * dilation - before - axis.extent, 0))
        source_config.append((0, source_rows * dilation - starts, axis.stride - 1))
        folded += [(x_rows, source_rows, axis.window, 1), (dilation, dilation, 1, 1)]
    x_shape, source_shape, window, strides = zip(*folded, strict=True)
    padded = lax.pad(x, _identity(select_prim, x.dtype), x_config)
    gradient = lax.select_and_scatter_add_p.bind(
        lax.pad(source, np.zeros((), source.dtype), source_config).reshape(source_shape),
        padded.reshape(x_shape),
        select_prim=select_prim,
        window_dimensions=window,
        window_strides=strides,
        padding=((0, 0),) * len(window),
    )
    return _unpadded(gradient.reshape(padded.shape), x_config)
