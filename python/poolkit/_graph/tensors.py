"""A session's feeds as operands, and its results as arrays of the caller's kind."""

from typing import Any

import numpy as np

from .. import _core
from .._arrays import foreign
from .._arrays.inputs import read_array
from .._arrays.literals import is_plain, read_like
from .._base import dlpack, dtypes
from .._base.errors import PoolkitError, UnsupportedError, blame, refusal
from .._base.operand import Operand
from .._base.symbolic import Symbolic
from .._cuda.libraries import library_of
from .._cuda.tensor import CudaTensor, CudaView

_OP = "run"
_NUMPY_NAMES = frozenset(dtypes.NAMES.values())
"""The dtypes that the binding returns as they are. Others come as another type of their size."""


def read_feed(placeholder: Symbolic, name: str, given: Any) -> Operand:
    """An array as it is, for the library to check. Plain numbers have no source."""
    try:
        if is_plain(given):
            return read_like("placeholder", "feed", given, placeholder.dtype, placeholder.shape)
        return read_array("placeholder", "feed", given)
    except PoolkitError as error:
        blame(error, name)
        raise


def ordered_stream(feeds: list[Operand]) -> int:
    """The stream of the first feed on CUDA, which now follows those of the others. Or else 0.

    A run has finished when it returns, so nothing needs to follow it.
    """
    views = [feed.array for feed in feeds if type(feed.array) is CudaView]
    if not views:
        return 0
    device, stream = views[0].device, views[0].stream
    for other in {view.stream for view in views if view.device == device} - {stream}:
        # The library would refuse the run too, but only after this had spoiled the capture.
        if _core.is_capturing(device, stream) or _core.is_capturing(device, other):
            message = "must not be on a stream that is being captured, since a run waits"
            raise refusal("run", "feeds", message, UnsupportedError)
        _core.order_streams(device, other, stream)
    return stream


def array_of(tensor: Any, dtype: str, like: Operand | None = None) -> Any:
    """A NumPy array or a `CudaTensor`. An element that is known only by size is that of `like`."""
    if type(tensor) is tuple:
        memory, shape, device = tensor
        element = _element_of(dtype, like)
        return CudaTensor._around(_core.export_dlpack(memory, element[0]), device, shape, element)
    if dtype in _NUMPY_NAMES:
        return tensor
    if dtype == "bfloat16":
        return foreign.wrap_like(_OP, None, tensor, dlpack.BFLOAT_CODE)
    is_numpy = like is not None and like.code is None
    return tensor.view(like.array.dtype if like and is_numpy else np.dtype(f"V{tensor.itemsize}"))


def _element_of(dtype: str, like: Operand | None) -> dlpack.Element:
    code, size = dlpack.element_of(dtype)
    return (code if like is None or like.code is None else like.code), size


def _feed_with(dtype: str, feeds: list[Operand]) -> Operand | None:
    """A feed to take the exact type from. None if feeds of one opaque size differ in type."""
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
    return foreign.wrap_like(_OP, model.source, tensor, _element_of(dtype, like)[0])
