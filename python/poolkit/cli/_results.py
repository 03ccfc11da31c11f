"""What a result's axes, channels and values mean, when it is seen as a picture."""

from typing import Any

from numpy.typing import NDArray

import poolkit

from .. import _core
from .._base.types import Options
from . import _files, _layouts, _rows
from ._pictures import Channels


def kept_channels(
    plan: poolkit.Plan, options: Options, inputs: list[_files.Input]
) -> Channels | None:
    """Those of the first input, if it is a picture and the result's channels mean the same."""
    row = _core.ops[plan.op]
    channels, rank = inputs[0].channels, len(plan.input_shape)
    if channels is None or not _rows.keeps_values(row):
        return None
    if row.family == "gather":
        if options.get("axis", 0) % rank != rank - 1:
            return channels
        # The leading channels in their order, such as RGB from RGBA, are what they were.
        taken = inputs[1].array
        count = taken.size
        if count < (3 if channels.is_rgb else 1) or taken.tolist() != list(range(count)):
            return None
        return channels if (channels.alpha or 0) < count else channels._replace(alpha=None)
    if "window" in options and "layout" not in options:
        is_kept = options["window"][-1] == 1 and plan.output_shape[-1] == plan.input_shape[-1]
        return channels if is_kept else None
    return channels if options.get("block", 1) == 1 else None


def layout_of(result: NDArray[Any], op: str, options: Options, source: _files.Input) -> str:
    """Where the op has no layout, the result's rank and its source suggest one."""
    if layout := options.get("layout"):
        return str(layout)
    rank = source.array.ndim
    gathers = _core.ops[op].family == "gather"
    if source.is_picture and gathers and options.get("axis", 0) % rank == rank - 1:
        has_channels = result.ndim >= rank
    else:
        has_channels = result.ndim > 2 and (source.is_picture or result.shape[-1] <= 4)
    if has_channels or result.ndim > 4:
        return _layouts.of_rank(result.ndim)
    return _layouts.of_rank(result.ndim + 1)[:-1]
