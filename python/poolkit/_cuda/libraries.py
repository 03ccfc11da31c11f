"""How each library shares, orders and allocates its CUDA tensors. None is ever imported here."""

import math
import sys
from typing import Any

import numpy as np

from .. import _core
from .._base import dlpack
from .._base.dlpack import Element, capsule_of, check_fits_32_bits, is_from
from .tensor import DEFAULT_STREAM, NO_STREAM, CudaTensor, CudaView, download

_Extents = tuple[int, ...]


class Library:
    """Any producer of DLPack. Its streams are unknown, so the default stream waits for it."""

    lends_scratch = False
    """Whether `empty` is quick, and its memory is reused in the order of the current stream."""

    def current_stream(self, device: int) -> int | None:
        """The stream on which the library would now work and free, if it has such a thing."""
        return None

    def export(self, tensor: Any, device: int) -> object:
        """A capsule whose values are ready on the current stream, or else on the default one."""
        return capsule_of(tensor, stream=DEFAULT_STREAM)

    def view(self, tensor: Any, device: int) -> CudaView:
        capsule = self.export(tensor, device)
        access = _core.dlpack_access(capsule)
        owner, address, shape, strides, code, size = _core.import_from_cuda(capsule)
        current = self.current_stream(device)
        stream, is_ordered = current or DEFAULT_STREAM, current is not None
        element = code, size
        return CudaView(address, shape, strides, device, element, access, owner, stream, is_ordered)

    def empty(
        self, like: Any, device: int, shape: _Extents, strides: _Extents | None, element: Element
    ) -> Any:
        """A dense tensor, row-major without `strides`. An opaque type is taken from `like`."""
        return CudaTensor(device, shape, strides, element)

    def adopt(self, op: str, model: Any, result: Any) -> Any:
        """What `empty` gave, as a tensor of the model's kind, once the op is queued."""
        if hasattr(model, "__array_namespace__"):
            return model.__array_namespace__().from_dlpack(result)
        return result

    def take_over(self, op: str, model: Any, result: CudaTensor) -> Any:
        """A session's finished result, as a tensor of the model's kind."""
        return self.adopt(op, model, result)


class _Poolkit(Library):
    def current_stream(self, device: int) -> int:
        return DEFAULT_STREAM


class _RowMajorLibrary(Library):
    """A library that imports only row-major tensors."""

    def empty(
        self, like: Any, device: int, shape: _Extents, strides: _Extents | None, element: Element
    ) -> Any:
        return CudaTensor(device, shape, None, element)


class _Jax(_RowMajorLibrary):
    def adopt(self, op: str, model: Any, result: Any) -> Any:
        # An index lies within the input, so only a huge or 64-bit input is worth waiting for.
        if math.prod(model.shape) > dlpack.INT32_END or model.dtype in (np.int64, np.uint64):
            return self.take_over(op, model, result)
        return super().adopt(op, model, result)

    def take_over(self, op: str, model: Any, result: CudaTensor) -> Any:
        array = super().adopt(op, model, result)
        if result.dtype in ("int64", "uint64") and array.dtype != result.dtype:
            check_fits_32_bits(op, download(view_of(result), np.dtype(result.dtype)))
        return array


class _TensorFlow(_RowMajorLibrary):
    """It takes no stream in either direction, and waits for its device before it exports."""

    def export(self, tensor: Any, device: int) -> object:
        return capsule_of(tensor)

    def adopt(self, op: str, model: Any, result: Any) -> Any:
        _core.synchronize(result.__dlpack_device__()[1], DEFAULT_STREAM)
        return sys.modules["tensorflow"].experimental.dlpack.from_dlpack(result.__dlpack__())


class _Torch(Library):
    lends_scratch = True

    def current_stream(self, device: int) -> int:
        return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)

    def export(self, tensor: Any, device: int) -> object:
        # It exports only from its current device. Given its own side stream back, it would not
        # recognize it, and would make it wait for itself.
        with sys.modules["torch"].cuda.device(device):
            return capsule_of(tensor, stream=NO_STREAM)

    def empty(
        self, like: Any, device: int, shape: _Extents, strides: _Extents | None, element: Element
    ) -> Any:
        torch = sys.modules["torch"]
        name = dlpack.name_of(element)
        dtype = like.dtype if name.startswith("bytes") else getattr(torch, name)
        try:
            if strides is None:
                return torch.empty(shape, dtype=dtype, device=like.device)
            return torch.empty_strided(shape, strides, dtype=dtype, device=like.device)
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError from error

    def adopt(self, op: str, model: Any, result: Any) -> Any:
        return result

    def take_over(self, op: str, model: Any, result: CudaTensor) -> Any:
        return sys.modules["torch"].from_dlpack(result)


class _CuPy(Library):
    lends_scratch = True

    def current_stream(self, device: int) -> int:
        cuda = sys.modules["cupy"].cuda
        with cuda.Device(device):
            return int(cuda.get_current_stream().ptr)

    def export(self, tensor: Any, device: int) -> object:
        with sys.modules["cupy"].cuda.Device(device):
            return capsule_of(tensor, stream=NO_STREAM)

    def view(self, tensor: Any, device: int) -> CudaView:
        # Its export divides strides by an unsigned size unchecked, which spoils negative ones too.
        size = tensor.itemsize
        if any(stride % size for stride in tensor.strides):
            raise BufferError(f"its strides {list(tensor.strides)} are not whole elements")
        strides = tuple(stride // size for stride in tensor.strides)
        return super().view(tensor, device)._replace(strides=strides)

    def empty(
        self, like: Any, device: int, shape: _Extents, strides: _Extents | None, element: Element
    ) -> Any:
        cupy = sys.modules["cupy"]
        name = dlpack.name_of(element)
        dtype = name if name in ("bool", "uint8", "int64", "float32", "float64") else like.dtype
        with cupy.cuda.Device(device):
            if strides is None:
                return cupy.empty(shape, dtype)
            order = sorted(range(len(shape)), key=strides.__getitem__, reverse=True)
            stored = cupy.empty([shape[axis] for axis in order], dtype)
            return stored.transpose([order.index(axis) for axis in range(len(shape))])

    def adopt(self, op: str, model: Any, result: Any) -> Any:
        return result

    def take_over(self, op: str, model: Any, result: CudaTensor) -> Any:
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device(result.__dlpack_device__()[1]):
            return cupy.from_dlpack(result)


_KNOWN = (
    ("torch", "Tensor", _Torch()),
    ("cupy", "ndarray", _CuPy()),
    ("jax", "Array", _Jax()),
    ("tensorflow", "Tensor", _TensorFlow()),
    ("poolkit", "CudaTensor", _Poolkit()),
)


def is_known(tensor: object) -> bool:
    return type(library_of(tensor)) is not Library


def library_of(tensor: object) -> Library:
    for module, class_name, library in _KNOWN:
        if is_from(tensor, module, class_name):
            return library
    return Library()


def view_of(tensor: Any) -> CudaView:
    """For a tensor that is known to be on a usable CUDA device."""
    return library_of(tensor).view(tensor, int(tensor.__dlpack_device__()[1]))
