"""CUDA memory: a view of anyone's, and a tensor of poolkit's own."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base import dlpack
from .._base.dlpack import Element

DEFAULT_STREAM = 1
"""The legacy default stream, to CUDA and to DLPack alike. DLPack forbids CUDA's other name, 0."""
NO_STREAM = -1
"""Tells a producer that the consumer orders the streams itself."""

_CUDA_DEVICE_TYPE = 2


class CudaView(NamedTuple):
    """Takes a NumPy array's place in an operand. The binding reads the first four fields."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: int
    element: Element
    access: str
    """What its capsule says, as `_core.dlpack_access` words it."""
    owner: object
    """Keeps the memory from being freed."""
    stream: int
    """Work on this stream finds the values ready."""
    is_ordered: bool
    """Whether the library also overwrites and reuses the memory in that stream's order."""


def upload(array: NDArray[Any], target: CudaView) -> None:
    """Fills a row-major view of the array's shape and type, and waits for its stream."""
    source = np.asarray(array, order="C")
    _core.copy_to_cuda(
        target.device, target.address, source.ctypes.data, source.nbytes, target.stream
    )


def download(source: CudaView, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A copy of a dense view."""
    memory = np.empty(math.prod(source.shape) * dtype.itemsize, np.uint8)
    _core.copy_from_cuda(
        source.device, memory.ctypes.data, source.address, memory.nbytes, source.stream
    )
    in_bytes = [stride * dtype.itemsize for stride in source.strides] if memory.size else None
    return np.ndarray(source.shape, dtype, memory, 0, in_bytes)


class CudaTensor:
    """A result on a CUDA device, for inputs of a library that poolkit cannot make tensors of.

    Pass it to any library's `from_dlpack`, which copies nothing and makes that library's stream
    wait for the op, or back to poolkit. Freeing it waits for the device.
    """

    __slots__ = ("_device", "_element", "_memory", "_shape")

    def __init__(
        self, device: int, shape: tuple[int, ...], strides: tuple[int, ...] | None, element: Element
    ) -> None:
        self._memory = _core.allocate_on_cuda(device, shape, strides or (), *element)
        self._device, self._shape, self._element = device, shape, element

    @classmethod
    def _around(
        cls, memory: Any, device: int, shape: tuple[int, ...], element: Element
    ) -> "CudaTensor":
        """For memory that the binding has filled."""
        tensor = cls.__new__(cls)
        tensor._memory = memory
        tensor._device, tensor._shape, tensor._element = device, shape, element
        return tensor

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._shape

    @property
    def dtype(self) -> str:
        """The name of the element type."""
        return dlpack.name_of(self._element)

    @property
    def device(self) -> str:
        """Such as "cuda:0"."""
        return f"cuda:{self._device}"

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA_DEVICE_TYPE, self._device

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> object:
        """Takes the array API standard's arguments. It never copies, and the host does not wait."""
        if stream is not None and (not isinstance(stream, int) or stream < NO_STREAM):
            raise ValueError(f"stream must be None, -1 or a CUDA stream but is {stream!r}")
        capsule = self._memory.__dlpack__(**options)
        # Every op that writes such a tensor is on the default stream, or is followed by it.
        if stream is not None and stream > DEFAULT_STREAM:
            _core.order_streams(self._device, DEFAULT_STREAM, stream)
        return capsule

    def __repr__(self) -> str:
        return f"<poolkit.CudaTensor {self.dtype} {list(self.shape)} on {self.device}>"
