"""As much of poolkit.h as the benchmark needs, through ctypes."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_MAX_RANK = 8
_UNCHECKED = 1


class PoolkitError(Exception):
    pass


class _Error(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_int64 * 32), ("message", ctypes.c_char * 1792))


class _Device(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int32), ("index", ctypes.c_int32))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("device", _Device),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * _MAX_RANK),
        ("strides", ctypes.c_int64 * _MAX_RANK),
        ("has_strides", ctypes.c_int64),
    )


class _RunOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("executor", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


class Library:
    def __init__(self, path: Path) -> None:
        self.functions = functions = ctypes.CDLL(str(path))
        functions.poolkit_version.restype = functions.poolkit_dtype_name.restype = ctypes.c_char_p
        functions.poolkit_plan_destroy.restype = None
        self.version = functions.poolkit_version().decode()
        self.dtypes: list[str] = []
        while name := functions.poolkit_dtype_name(len(self.dtypes)):
            self.dtypes.append(name.decode())

    def call(self, name: str, *arguments: Any) -> None:
        error = _Error()
        if getattr(self.functions, f"poolkit_{name}")(*arguments, ctypes.byref(error)):
            raise PoolkitError(error.message.decode())

    def check_cuda(self) -> None:
        self.call("check_device", _Device(1, 0))


class Plan:
    def __init__(self, library: Library, problem: str) -> None:
        self._library = library
        self._handle = ctypes.c_void_p()
        library.call("plan_parse", problem.encode(), ctypes.byref(self._handle))
        weakref.finalize(self, library.functions.poolkit_plan_destroy, self._handle)

    def output(self) -> tuple[list[int], str]:
        """The shape and dtype of the first output."""
        tensor = _Tensor(ctypes.sizeof(_Tensor))
        self._library.call("plan_get_output", self._handle, 0, ctypes.byref(tensor), None)
        return tensor.shape[: tensor.rank], self._library.dtypes[tensor.dtype]

    def bind(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[[], None]:
        """A call on tensors of PyTorch, on the default stream. Like a peer, it checks no index."""
        options = _RunOptions(ctypes.sizeof(_RunOptions), flags=_UNCHECKED)
        sources, targets = self._views(inputs), self._views(outputs)

        # It refers to the plan and the tensors, which keeps them alive.
        return lambda: self._library.call(
            "plan_run",
            self._handle,
            sources,
            len(inputs),
            targets,
            len(outputs),
            ctypes.byref(options),
        )

    def _views(self, tensors: Sequence[Any]) -> Any:
        views = (_Tensor * len(tensors))()
        for view, tensor in zip(views, tensors, strict=True):
            view.struct_size = ctypes.sizeof(_Tensor)
            view.data = tensor.data_ptr()
            view.device = _Device(tensor.is_cuda, tensor.device.index or 0)
            view.dtype = self._library.dtypes.index(str(tensor.dtype).removeprefix("torch."))
            view.rank = tensor.dim()
            view.shape[: view.rank] = tensor.shape
            view.strides[: view.rank] = tensor.stride()
            view.has_strides = 1
        return views
