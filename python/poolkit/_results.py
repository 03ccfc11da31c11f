"""The tensors that a session hands over, as arrays of the caller's kind."""

from typing import Any

import numpy as np

from . import _core, _dlpack, _dtypes, _foreign
from ._arrays import Operand
from ._cuda_libraries import library_of
from ._cuda_tensor import CudaTensor

_OP = "run"
_NUMPY_NAMES = frozenset(_dtypes.NAMES.values())
"""The dtypes whose arrays the binding makes as they should be."""


def array_of(tensor: Any, dtype: str, like: Operand | None = None) -> Any:
    """A NumPy array or a `CudaTensor`. An element that is known only by size is that of `like`."""
    if type(tensor) is tuple:
        memory, shape, device = tensor
        element = _element_of(dtype, like)
        return CudaTensor._around(_core.export_dlpack(memory, element[0]), device, shape, element)
    if dtype in _NUMPY_NAMES:
        return tensor
    if dtype == "bfloat16":
        return _foreign.wrap_like(_OP, None, tensor, _dlpack.BFLOAT_CODE)
    is_numpy = like is not None and like.code is None
    return tensor.view(like.array.dtype if like and is_numpy else np.dtype(f"V{tensor.itemsize}"))


def _element_of(dtype: str, like: Operand | None) -> _dlpack.Element:
    code, size = _dlpack.element_of(dtype)
    return (code if like is None or like.code is None else like.code), size


def _feed_with(dtype: str, feeds: list[Operand]) -> Operand | None:
    """One that says what such an element means. Feeds of one opaque size may not agree on that."""
    alike = [feed for feed in feeds if feed.dtype == dtype]
    if dtype.startswith("bytes"):
        meanings = {feed.array.dtype if feed.code is None else feed.code for feed in alike}
        if len(meanings) > 1:
            return None
    return next(iter(alike), None)


def of_kind(tensor: Any, dtype: str, model: Operand | None, feeds: list[Operand]) -> Any:
    """An array of the model's library."""
    like = _feed_with(dtype, feeds)
    if model is None or model.code is None:
        return array_of(tensor, dtype, like)
    if type(tensor) is tuple:
        return library_of(model.source).take_over(_OP, model.source, array_of(tensor, dtype, like))
    if dtype.startswith("bytes") and (like is None or like.code is None):
        return array_of(tensor, dtype, like)  # DLPack has no name for such an element.
    return _foreign.wrap_like(_OP, model.source, tensor, _element_of(dtype, like)[0])
