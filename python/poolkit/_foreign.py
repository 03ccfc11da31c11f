"""Arrays of other libraries, through DLPack. No framework is ever imported here."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _cuda_libraries
from ._cuda_tensor import CudaView
from ._dlpack import BFLOAT_CODE, capsule_of, check_fits_int32, is_from
from ._errors import DeviceError, refusal

_HOST_DEVICES = (1, 3, 11)  # The CPU, and memory pinned for CUDA or ROCm.
_CUDA_DEVICES = (2, 13)  # A device's own memory, and managed memory.


def view(op: str, name: str, tensor: Any, writable: bool) -> tuple[NDArray[Any] | CudaView, int]:
    """A view of a tensor's memory, and its DLPack type code."""
    if getattr(tensor, "requires_grad", False):
        raise refusal(
            op,
            name,
            "requires grad, which the array functions do not track. Detach it; "
            "differentiable ops belong to the PyTorch adapter, poolkit.torch",
        )
    immutable = is_from(tensor, "jax", "Array") or is_from(tensor, "tensorflow", "Tensor")
    if is_from(tensor, "torch", "Tensor") and (tensor.is_conj() or tensor.is_neg()):
        # The memory of such a view does not hold its values.
        tensor, immutable = tensor.resolve_conj().resolve_neg(), True
    try:
        kind, index = tensor.__dlpack_device__()
        if kind not in _HOST_DEVICES:
            on_cuda = _view_on_cuda(op, name, tensor, int(kind), int(index))
            return on_cuda._replace(writable=False) if immutable else on_cuda, on_cuda.element[0]
        array, code = _core.import_dlpack(capsule_of(tensor))
    except (MemoryError, DeviceError):
        raise
    except Exception as error:  # Each library refuses with errors of its own.
        reason = str(error).partition("\n")[0]
        raise refusal(op, name, f"cannot be read through DLPack: {reason}") from error
    if writable and immutable:
        array.flags.writeable = False
    return array, code


def _view_on_cuda(op: str, name: str, tensor: Any, kind: int, index: int) -> CudaView:
    if kind not in _CUDA_DEVICES:
        complaint = f"is on DLPack device type {kind}, but poolkit runs only on the CPU and CUDA"
        raise refusal(op, name, complaint, DeviceError)
    if reason := _core.why_unavailable(index):
        raise refusal(op, name, f"is a CUDA tensor, but {reason}", DeviceError)
    return _cuda_libraries.library_of(tensor).view(tensor, index)


def wrap_like(op: str, model: Any, array: NDArray[Any], code: int) -> Any:
    """`array` as a tensor of the model's library, or as itself if that cannot be found."""
    if is_from(model, "torch", "Tensor"):
        return sys.modules["torch"].from_dlpack(_core.export_dlpack(array, code))
    if is_from(model, "tensorflow", "Tensor"):
        exported = _core.export_dlpack(np.asarray(array, order="C"), code)
        return sys.modules["tensorflow"].experimental.dlpack.from_dlpack(exported.__dlpack__())
    if hasattr(model, "__array_namespace__"):
        result = model.__array_namespace__().from_dlpack(_core.export_dlpack(array, code))
        # Unless told otherwise, JAX cuts int64 to int32.
        if array.dtype == np.int64 and result.dtype == np.int32:
            check_fits_int32(op, array)
        return result
    if code == BFLOAT_CODE:
        import ml_dtypes  # noqa: PLC0415 - optional, and NumPy has no bfloat16 without it.

        return array.view(ml_dtypes.bfloat16)
    return array


def note_written(tensor: Any) -> None:
    """Lets autograd notice that a tensor which it saved was overwritten."""
    if is_from(tensor, "torch", "Tensor"):
        sys.modules["torch"].autograd.graph.increment_version(tensor)
