"""cuDNN's pooling and tensor transform, called directly and on the default stream."""

import ctypes
import functools
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from gpu.cases import Case, Route

# From cudnn_graph.h and cudnn_ops.h. The cases' uint8 data is valid int8.
_TYPES = {torch.float32: 0, torch.float16: 2, torch.uint8: 3, torch.bfloat16: 9}
_MAX, _AVERAGE_EXCLUDING_PADDING, _DETERMINISTIC_MAX = 0, 2, 3
_IGNORE_NAN, _PROPAGATE_NAN = 0, 1

_ONE, _ZERO = (ctypes.pointer(ctypes.c_float(value)) for value in (1, 0))


def _load() -> ctypes.CDLL:
    """PyTorch's own copy if it has loaded one, since two versions cannot share a process."""
    try:
        return ctypes.CDLL("libcudnn.so.9")
    except OSError:
        for folder in sys.path:
            for path in Path(folder).glob("nvidia/*/lib/libcudnn.so.9"):
                return ctypes.CDLL(str(path))
        raise


_library = _load()
_library.cudnnGetErrorString.restype = ctypes.c_char_p


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library, f"cudnn{name}")(*arguments):
        raise RuntimeError(f"cudnn{name} gave {_library.cudnnGetErrorString(status).decode()}")


def _create(kind: str) -> ctypes.c_void_p:
    """Descriptors are small, and last as long as the process."""
    created = ctypes.c_void_p()
    _call(f"Create{kind}", ctypes.byref(created))
    return created


@functools.cache
def _handle() -> ctypes.c_void_p:
    return _create("")


def _integers(values: Sequence[int]) -> Any:
    return (ctypes.c_int * len(values))(*values)


def _tensor(view: Any) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    """A descriptor and a pointer."""
    descriptor = _create("TensorDescriptor")
    axes = (view.dim(), _integers(view.shape), _integers(view.stride()))
    _call("SetTensorNdDescriptor", descriptor, _TYPES[view.dtype], *axes)
    return descriptor, ctypes.c_void_p(view.data_ptr())


def _planar(case: Case, tensor: Any) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    """cuDNN tells layouts by their strides, so those of unit axes must be the dense ones too."""
    shape = list(tensor.shape)
    if len(shape) == 3:
        shape.insert(1 if case.channels_last else 2, 1)
    view = tensor.as_strided(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    return _tensor(view.movedim(-1, 1) if case.channels_last else view)


def _route(case: Case, name: str, *arguments: Any, saved: Any = None) -> Route:
    # The result refers to `saved`, which keeps it alive.
    return Route(lambda: _call(name, _handle(), *arguments), lambda _: (case.out, saved)[0])


def _pooling(case: Case, mode: int, nan: int) -> Route:
    window, strides, padding = map(_integers, case.planar_window())
    pooling = _create("PoolingDescriptor")
    _call("SetPoolingNdDescriptor", pooling, mode, nan, len(window), window, padding, strides)
    x, out = _planar(case, case.x), _planar(case, case.out)
    if not case.backward:
        return _route(case, "PoolingForward", pooling, _ONE, *x, _ZERO, *out)
    saved = torch.empty_like(case.dy)
    y, dy = _planar(case, saved), _planar(case, case.dy)
    _route(case, "PoolingForward", pooling, _ONE, *x, _ZERO, *y).run()
    return _route(case, "PoolingBackward", pooling, _ONE, *y, *dy, *x, _ZERO, *out, saved=saved)


def routes(case: Case) -> list[Route]:
    if case.has_boxes or case.saves_indices or not case.window:
        return []
    if case.rearranges:
        shape, order = case.permutation()
        source = case.x.view(shape).permute(order)
        target = case.out.view(source.shape)
        return [_route(case, "TransformTensor", _ONE, *_tensor(source), _ZERO, *_tensor(target))]
    if case.averages:
        return [_pooling(case, _AVERAGE_EXCLUDING_PADDING, _PROPAGATE_NAN)]
    modes = (_MAX, _DETERMINISTIC_MAX) if case.backward else (_MAX,)
    return [_pooling(case, mode, nan) for mode in modes for nan in (_IGNORE_NAN, _PROPAGATE_NAN)]
