"""Arrays of other libraries, through DLPack. No framework is ever imported here."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import DeviceError, UnsupportedError, refusal

CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
"""The DLPack type code of each of NumPy's kinds."""
BFLOAT_CODE = 4
_HOST_DEVICES = (1, 3, 11)  # The CPU, and memory pinned for CUDA or ROCm.


def _is_from(value: object, module: str, class_name: str) -> bool:
    kind = getattr(sys.modules.get(module), class_name, None)
    return kind is not None and isinstance(value, kind)


def view(op: str, name: str, tensor: Any, writable: bool) -> tuple[NDArray[Any], int]:
    """A NumPy view of a tensor's memory, and its DLPack type code."""
    if getattr(tensor, "requires_grad", False):
        raise refusal(
            op,
            name,
            "requires grad, which the array functions do not track. Detach it; "
            "differentiable ops belong to the PyTorch adapter, poolkit.torch",
        )
    immutable = _is_from(tensor, "jax", "Array") or _is_from(tensor, "tensorflow", "Tensor")
    if _is_from(tensor, "torch", "Tensor") and (tensor.is_conj() or tensor.is_neg()):
        # The memory of such a view does not hold its values.
        tensor, immutable = tensor.resolve_conj().resolve_neg(), True
    try:
        device = int(tensor.__dlpack_device__()[0])
        if device in _HOST_DEVICES:
            array, code = _core.import_dlpack(_capsule_of(tensor))
    except MemoryError:
        raise
    except Exception as error:  # Each library refuses with errors of its own.
        reason = str(error).partition("\n")[0]
        raise refusal(op, name, f"cannot be read through DLPack: {reason}") from error
    if device not in _HOST_DEVICES:
        complaint = f"is on DLPack device type {device}, but this build runs only on the CPU"
        raise refusal(op, name, complaint, DeviceError)
    if writable and immutable:
        array.flags.writeable = False
    return array, code


def _capsule_of(tensor: Any) -> object:
    try:
        return tensor.__dlpack__(max_version=(1, 0))  # Only this form says what is read-only.
    except TypeError:
        return tensor.__dlpack__()


def wrap_like(op: str, model: Any, array: NDArray[Any], code: int) -> Any:
    """`array` as a tensor of the model's library, or as itself if that cannot be found."""
    if _is_from(model, "torch", "Tensor"):
        return sys.modules["torch"].from_dlpack(_core.export_dlpack(array, code))
    if _is_from(model, "tensorflow", "Tensor"):
        exported = _core.export_dlpack(np.asarray(array, order="C"), code)
        return sys.modules["tensorflow"].experimental.dlpack.from_dlpack(exported.__dlpack__())
    if hasattr(model, "__array_namespace__"):
        result = model.__array_namespace__().from_dlpack(_core.export_dlpack(array, code))
        # Unless told otherwise, JAX cuts int64 to int32.
        if array.dtype == np.int64 and result.dtype == np.int32 and array.max(initial=0) >= 2**31:
            raise refusal(op, "indices", "need int64, which is switched off", UnsupportedError)
        return result
    if code == BFLOAT_CODE:
        import ml_dtypes  # noqa: PLC0415 - optional, and NumPy has no bfloat16 without it.

        return array.view(ml_dtypes.bfloat16)
    return array


def note_written(tensor: Any) -> None:
    """Lets autograd notice that a tensor which it saved was overwritten."""
    if _is_from(tensor, "torch", "Tensor"):
        sys.modules["torch"].autograd.graph.increment_version(tensor)
