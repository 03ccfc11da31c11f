"""Moving a command's arrays to a CUDA device, and its results back."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

import poolkit

from .. import _core
from .._base import dlpack, dtypes
from .._cuda.libraries import view_of
from .._cuda.tensor import CudaTensor, download, upload
from ._arrays import numpy_dtype


def cuda_index_of(device: str) -> int | None:
    """None for the CPU. A device that cannot be used is an error."""
    index = _core.cuda_index_of(device)
    if index is not None and (reason := _core.why_unavailable(index)):
        raise poolkit.DeviceError(reason, argument="device", value=index)
    return index


def uploaded(op: str, array: NDArray[Any], index: int) -> CudaTensor:
    element = dlpack.element_of(dtypes.name_of(op, array.dtype))
    tensor = CudaTensor(index, array.shape, None, element)
    upload(array, view_of(tensor))
    return tensor


def run_on(
    index: int | None,
    plan: poolkit.Plan,
    arrays: Sequence[NDArray[Any]],
    indices: NDArray[Any] | None,
) -> Any:
    """What the plan gives for these arrays, computed on a CUDA device if there is an index."""
    if index is None:
        return plan(*arrays, indices=indices)
    saved = None if indices is None else uploaded(plan.op, indices, index)
    result = plan(*(uploaded(plan.op, array, index) for array in arrays), indices=saved)

    def downloaded(tensor: CudaTensor) -> NDArray[Any]:
        # Elements that were only moved keep their type, of which the library knows just the size.
        moved = tensor.dtype.startswith("bytes")
        return download(view_of(tensor), arrays[0].dtype if moved else numpy_dtype(tensor.dtype))

    return tuple(map(downloaded, result)) if isinstance(result, tuple) else downloaded(result)
