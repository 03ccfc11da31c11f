"""Arrays of other libraries, through DLPack. No framework is ever imported here."""

import contextlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.dlpack import BFLOAT_CODE, capsule_of, check_fits_32_bits, is_from
from .._base.errors import DeviceError, refusal
from .._cuda.libraries import library_of
from .._cuda.tensor import CudaView

_HOST_DEVICES = (1, 3, 11)  # The CPU, and memory pinned for CUDA or ROCm.
_CUDA_DEVICES = (2, 13)  # A device's own memory, and managed memory.
_WHY_UNWRITABLE = {
    "read-only": "is read-only",
    "copied": "its library exports only a copy of it",
    "unversioned": "its DLPack capsule has no version, and so cannot say that it is",
}


def view(op: str, name: str, tensor: Any, writable: bool) -> tuple[NDArray[Any] | CudaView, int]:
    """A view of a tensor's memory, and its DLPack type code.

    With `writable`, it is refused unless a write is known to be allowed and to reach the tensor.
    """
    is_torch = is_from(tensor, "torch", "Tensor")
    if writable and (reason := _library_forbids_writing(tensor, is_torch)):
        raise refusal(op, name, f"must be writable but {reason}")
    if is_torch and (tensor.is_conj() or tensor.is_neg()):
        tensor = tensor.resolve_conj().resolve_neg()
    memory, code, access = _import(op, name, tensor)
    if not writable or access == "writable":
        return memory, code
    if access == "unversioned":
        # These never copy and have no read-only arrays, but their older releases cannot say so.
        if is_torch or is_from(tensor, "cupy", "ndarray"):
            return memory, code
        if type(memory) is not CudaView:
            with contextlib.suppress(TypeError, ValueError, BufferError):
                return np.asarray(memoryview(tensor)), code  # A buffer says if it is read-only.
    raise refusal(op, name, f"must be writable but {_WHY_UNWRITABLE[access]}")


def _library_forbids_writing(tensor: Any, is_torch: bool) -> str | None:
    """The reason, where a capsule would not give it."""
    if is_from(tensor, "jax", "Array") or is_from(tensor, "tensorflow", "Tensor"):
        return "is immutable"
    if not is_torch:
        return None
    if tensor.is_conj() or tensor.is_neg():
        return "is a conjugated or negated view, whose memory does not hold its values"
    if tensor.is_inference() and not sys.modules["torch"].is_inference_mode_enabled():
        return "is an inference tensor, which PyTorch lets change only in inference mode"
    return None


def _import(op: str, name: str, tensor: Any) -> tuple[NDArray[Any] | CudaView, int, str]:
    try:
        kind, index = tensor.__dlpack_device__()
        if kind not in _HOST_DEVICES:
            on_cuda = _view_on_cuda(op, name, tensor, int(kind), int(index))
            return on_cuda, on_cuda.element[0], on_cuda.access
        capsule = capsule_of(tensor)
        access = _core.dlpack_access(capsule)
        return *_core.import_dlpack(capsule), access
    except (MemoryError, DeviceError):
        raise
    except Exception as error:  # Each library refuses with errors of its own.
        reason = str(error).partition("\n")[0]
        raise refusal(op, name, f"cannot be read through DLPack: {reason}") from error


def _view_on_cuda(op: str, name: str, tensor: Any, kind: int, index: int) -> CudaView:
    if kind not in _CUDA_DEVICES:
        message = f"is on DLPack device type {kind}, but poolkit runs only on the CPU and CUDA"
        raise refusal(op, name, message, DeviceError)
    if reason := _core.why_unavailable(index):
        raise refusal(op, name, f"is a CUDA tensor, but {reason}", DeviceError)
    return library_of(tensor).view(tensor, index)


def wrap_like(op: str, model: Any, array: NDArray[Any], code: int) -> Any:
    """`array` as a tensor of the model's library, or as itself if that cannot be found."""
    if is_from(model, "torch", "Tensor"):
        return sys.modules["torch"].from_dlpack(_core.export_dlpack(array, code))
    if is_from(model, "tensorflow", "Tensor"):
        exported = _core.export_dlpack(np.asarray(array, order="C"), code)
        return sys.modules["tensorflow"].experimental.dlpack.from_dlpack(exported.__dlpack__())
    if hasattr(model, "__array_namespace__"):
        result = model.__array_namespace__().from_dlpack(_core.export_dlpack(array, code))
        return _finish_jax(op, model, array, result) if is_from(result, "jax", "Array") else result
    if code == BFLOAT_CODE:
        import ml_dtypes  # noqa: PLC0415 - optional, and NumPy has no bfloat16 without it.

        return array.view(ml_dtypes.bfloat16)
    return array


def _finish_jax(op: str, model: Any, array: NDArray[Any], result: Any) -> Any:
    if array.dtype.kind in "iu" and result.dtype.itemsize < array.itemsize:
        check_fits_32_bits(op, array)
    # To DLPack, all of JAX's CPU devices are the first.
    (device,) = getattr(model, "devices", result.devices)()
    return result if device in result.devices() else result.to_device(device)


def note_written(tensor: Any) -> None:
    """Lets autograd notice that a tensor which it saved was overwritten."""
    if is_from(tensor, "torch", "Tensor"):
        sys.modules["torch"].autograd.graph.increment_version(tensor)
