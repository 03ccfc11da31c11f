"""Filtering an array in pieces, each with the halo that makes its values those of the whole."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._base.errors import InvalidArgumentError
from .._base.types import Options

Filter = Callable[[str, Any, Options], Any]
"""Runs an op on a plain or masked NumPy array."""


class Axis(NamedTuple):
    """What the windows along an axis need of the input."""

    extent: int
    outputs: int
    before: int = 0
    """The halo at the start of a piece."""
    after: int = 0
    wraps: bool = False
    block: int = 1


def _per_axis(options: Options, name: str, default: Any, rank: int) -> dict[int, Any]:
    """An option's value for each filtered axis. A plan leaves out options that are default."""
    values = options.get(name, default)
    values = values if isinstance(values, tuple) else (values,)
    axes = options.get("axes", range(rank))
    axes = (axes,) if isinstance(axes, int) else axes
    return {at % rank: values[number % len(values)] for number, at in enumerate(axes)}


def axes_of(plan: _core.Plan) -> list[Axis]:
    """One for each axis of the input."""
    axes = list(map(Axis, plan.input_shape, plan.output_shape))
    if plan.op == "block_reduce":
        blocks = _per_axis(plan.options, "block", 1, len(axes))
        return [axis._replace(block=blocks.get(at, 1)) for at, axis in enumerate(axes)]
    usual = "ignore" if plan.op == "rolling" else "reflect"
    for at, border in _per_axis(plan.options, "border", usual, len(axes)).items():
        before, after = plan.padding[at]
        # What a window lacks at one end, a reflection takes from as far inside the piece. Dask
        # wraps only halos that are alike at both ends.
        if border in ("reflect", "mirror", "wrap"):
            before = after = max(before, after)
        axes[at] = axes[at]._replace(
            before=before, after=after, wraps=border == "wrap" and before > 0
        )
    return axes


def filter_piece(run: Filter, op: str, x: Any, options: Options, kept: tuple[slice, ...]) -> Any:
    """The `kept` part of the result for a piece with its halo. `options` are a plan's."""
    try:
        return run(op, x, options)[(*kept, ...)]
    except InvalidArgumentError:
        if op == "block_reduce" or options.get("result_dtype") is None:
            raise
    # A value did not fit its integer. It may lie in the halo, whose values are wrong anyway.
    is_whole = x.dtype.kind in "biu" and options["reducer"] not in ("mean", "var", "std", "median")
    wide = run(op, x, options | {"result_dtype": None if is_whole else "float64"})
    narrowing = {key: options.get(key) for key in ("missing", "result_dtype")}
    return run("block_reduce", wide[(*kept, ...)], {"reducer": "max", "block": 1, **narrowing})
