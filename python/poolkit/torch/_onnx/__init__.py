"""Writes the custom ops as standard ONNX ops while `torch.onnx.export` traces a model."""

from collections.abc import Callable
from typing import Any

import torch

from .._schemas import CUSTOM_OPS
from . import translations
from .nodes import Call

_TRANSLATIONS: dict[str, Callable[[Call, Any], list[Any]]] = {
    **dict.fromkeys(("max_pool", "min_pool", "avg_pool"), translations.pool),
    **dict.fromkeys(("adaptive_max_pool", "adaptive_avg_pool"), translations.adaptive_pool),
    **dict.fromkeys(("global_max_pool", "global_avg_pool"), translations.adaptive_pool),
    **dict.fromkeys(("depth_to_space", "space_to_depth"), translations.rearrangement),
    "roi_align": translations.roi_align,
}


# The exporter tries Dynamo after a refusal, and there PyTorch's function always says no.
@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def is_exporting() -> bool:
    return bool(torch.onnx.is_in_onnx_export())


def translate(name: str, *values: Any) -> Any:
    """Takes the arguments of a custom op, and gives its results."""
    call = Call(CUSTOM_OPS[name], values)
    if call.op not in _TRANSLATIONS:
        raise call.refusal("ONNX has no such op")
    if "VECT" in call.layout:
        raise call.refusal(f"ONNX has no layout {call.layout}")
    results = _TRANSLATIONS[call.op](call, call.to_onnx_layout(values[0]))
    results = [call.from_onnx_layout(result) for result in results]
    return results[0] if len(results) == 1 else tuple(results)
