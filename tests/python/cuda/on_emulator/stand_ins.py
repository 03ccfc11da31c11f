"""Libraries of CUDA tensors that treat streams and memory as PyTorch, CuPy, JAX and others do.

The emulator's memory is the host's, so each tensor is a NumPy view whose capsules are relabelled.
A new tensor's values are only queued, and freed memory is overwritten in its library's order.
"""

import contextlib
import ctypes
import types
import weakref

import ml_dtypes
import numpy as np
import runtime

CPU, CUDA, MANAGED = 1, 2, 13
_CODES = {
    np.dtype(ml_dtypes.bfloat16): 4,
    np.dtype(ml_dtypes.float8_e4m3fn): 10,
    np.dtype(ml_dtypes.float8_e5m2): 12,
}


class _Header(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("kind", ctypes.c_int32),
        ("index", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


def _header_of(capsule):
    name = repr(capsule).split('"')[1].encode()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return _Header.from_address(address + 32 * name.endswith(b"versioned"))


def _imported(capsule):
    header = _header_of(capsule)
    assert header.kind == CUDA
    dtype = {code: dtype for dtype, code in _CODES.items()}.get(header.code)
    header.kind, header.index, header.code = CPU, 0, 1 if dtype else header.code
    source = types.SimpleNamespace(__dlpack__=lambda **_: capsule)
    memory = np.from_dlpack(source)
    return memory.view(dtype) if dtype else memory


class Tensor:
    """Of a library with a stream of its own, and nothing but DLPack."""

    stream = None
    """Where the library works now."""
    kind = CUDA

    def __init__(self, memory, index):
        self.memory, self.index = memory, index
        self.shape, self.dtype = memory.shape, memory.dtype

    @classmethod
    def empty(cls, shape, dtype, strides=None):
        index, stream = runtime.current_device(), cls.stream
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        address = runtime.allocate(size + 1)
        block = (ctypes.c_char * (size + 1)).from_address(address)

        def reuse():
            with runtime.on_device(index):
                runtime.queue_copy(address, b"\xff" * size, stream)

        weakref.finalize(block, reuse).atexit = False
        return cls(np.ndarray(shape, dtype, block, 0, strides if size else None), index)

    @classmethod
    def of(cls, values):
        """In the memory order of `values`."""
        values = np.array(values, order="K")
        tensor = cls.empty(values.shape, values.dtype, values.strides)
        tensor.assign(values)
        return tensor

    def assign(self, values):
        staged = np.empty_like(self.memory)
        staged[...] = values
        runtime.queue_copy(self.memory.ctypes.data, staged.ravel("K").tobytes(), self.stream)

    def numpy(self):
        """Waits for the library's stream alone."""
        with runtime.on_device(self.index):
            runtime.finish(self.stream)
        return self.memory.copy()

    def __getitem__(self, key):
        return type(self)(self.memory[key], self.index)

    @classmethod
    def from_dlpack(cls, source):
        capsule = source.__dlpack__(stream=cls.stream or runtime.DEFAULT)
        return cls(_imported(capsule), source.__dlpack_device__()[1])

    def __dlpack_device__(self):
        return self.kind, self.index

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream != 0, "DLPack forbids this name for the default stream"
        if stream != -1:
            with runtime.on_device(self.index):
                runtime.order(self.stream, stream)
        return self.capsule(max_version)

    def capsule(self, max_version=None):
        code = _CODES.get(self.dtype)
        memory = self.memory.view(f"u{self.dtype.itemsize}") if code else self.memory
        capsule = memory.__dlpack__(**({"max_version": max_version} if max_version else {}))
        header = _header_of(capsule)
        header.kind, header.index, header.code = self.kind, self.index, code or header.code
        return capsule


class OldTensor(Tensor):
    """From before DLPack had versions."""

    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class StandardTensor(Tensor):
    """Of a library that follows the array API standard."""

    def __array_namespace__(self):
        return type(self)


class JaxArray(StandardTensor):
    x64 = True

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream > 0, "JAX takes any number for a stream's handle, and waits for None"
        return super().__dlpack__(stream=stream)

    @classmethod
    def from_dlpack(cls, source):
        array = super().from_dlpack(source)
        assert array.memory.flags.c_contiguous
        if array.dtype == np.int64 and not cls.x64:
            return cls.of(array.numpy().astype(np.int32))
        return array


class TensorFlowTensor(Tensor):
    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream is None
        runtime.finish(self.stream)
        return self.capsule()


class TorchTensor(Tensor):
    requires_grad = False
    tangent = None
    inference = False
    version = 0

    @property
    def device(self):
        return self.index

    def is_conj(self):
        return False

    is_neg = is_conj

    def is_inference(self):
        return self.inference

    def __dlpack__(self, *, stream=-1, max_version=None):
        if self.index != runtime.current_device():
            raise BufferError("not on the current device")
        return super().__dlpack__(stream=stream, max_version=max_version)


class CuPyArray(Tensor):
    itemsize = property(lambda self: self.memory.itemsize)
    strides = property(lambda self: self.memory.strides)

    def transpose(self, axes):
        return CuPyArray(self.memory.transpose(axes), self.index)


class OutOfMemoryError(RuntimeError):
    pass


def _torch_empty_strided(shape, steps, *, dtype, device):
    if np.prod(shape) > 2**32:
        raise OutOfMemoryError
    with runtime.on_device(device):
        strides = steps and [step * np.dtype(dtype).itemsize for step in steps]
        return TorchTensor.empty(shape, dtype, strides)


def _count_write(tensor):
    tensor.version += 1


def _tensorflow_from_dlpack(capsule):
    return TensorFlowTensor(_imported(capsule), 0)


_Names = types.SimpleNamespace
MODULES = {
    "torch": _Names(
        Tensor=TorchTensor,
        from_dlpack=TorchTensor.from_dlpack,
        empty=lambda shape, **options: _torch_empty_strided(shape, None, **options),
        empty_strided=_torch_empty_strided,
        autograd=_Names(
            graph=_Names(increment_version=_count_write),
            forward_ad=_Names(unpack_dual=lambda tensor: tensor),
        ),
        jit=_Names(is_tracing=lambda: False),
        is_inference_mode_enabled=lambda: False,
        cuda=_Names(
            device=runtime.on_device,
            current_stream=lambda index: _Names(cuda_stream=TorchTensor.stream),
            OutOfMemoryError=OutOfMemoryError,
        ),
        **{dtype.name: dtype for dtype in map(np.dtype, [*"?bBhiqefdFD", ml_dtypes.bfloat16])},
    ),
    "cupy": _Names(
        ndarray=CuPyArray,
        from_dlpack=CuPyArray.from_dlpack,
        empty=CuPyArray.empty,
        cuda=_Names(
            Device=runtime.on_device, get_current_stream=lambda: _Names(ptr=CuPyArray.stream)
        ),
    ),
    "jax": _Names(Array=JaxArray),
    "tensorflow": _Names(
        Tensor=TensorFlowTensor,
        experimental=_Names(dlpack=_Names(from_dlpack=_tensorflow_from_dlpack)),
    ),
}
KINDS = (TorchTensor, CuPyArray, JaxArray, TensorFlowTensor, StandardTensor, OldTensor, Tensor)


@contextlib.contextmanager
def on_stream(kind, stream):
    previous, kind.stream = kind.stream, stream
    try:
        yield
    finally:
        kind.stream = previous


def values_of(result):
    """What a user of the result's library would read."""
    return (result if isinstance(result, Tensor) else Tensor.from_dlpack(result)).numpy()
