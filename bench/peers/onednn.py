"""oneDNN's pooling and reorder primitives, on the case's own memory."""

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any

from cases import BUILD, Array, Route
from layer_cases import LayerCase, TrainingCase

_library = ctypes.CDLL(str(BUILD / "libbench_onednn.so"))
_library.onednn_pooling.restype = _library.onednn_reorder.restype = ctypes.c_void_p
_Integers = ctypes.POINTER(ctypes.c_int64)


class _Strided(ctypes.Structure):
    _fields_ = (
        ("rank", ctypes.c_int64),
        ("shape", _Integers),
        ("strides", _Integers),
        ("data", ctypes.c_void_p),
        ("element_bytes", ctypes.c_int64),
    )


class _Pooling(ctypes.Structure):
    _fields_ = (
        ("averages", ctypes.c_int64),
        ("window", _Integers),
        ("strides", _Integers),
        ("padding", _Integers),
    )


def _integers(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)


def _strided(array: Array) -> Any:
    strides = _integers([stride // array.itemsize for stride in array.strides])
    shape = _integers(array.shape)
    return ctypes.byref(_Strided(array.ndim, shape, strides, array.ctypes.data, array.itemsize))


def version() -> str:
    return "{}.{}".format(*divmod(_library.onednn_version(), 100))


def routes(case: LayerCase) -> list[Route]:
    if not case.window:
        return []
    if case.block:
        shape, order = case.permutation()
        source = case.x.reshape(shape).transpose(order)
        address = _library.onednn_reorder(
            _strided(source), _strided(case.out.reshape(source.shape))
        )
    else:
        pooling = _Pooling(
            case.averages, *map(_integers, (case.window, case.strides, case.padding))
        )
        arrays = (case.x, case.y, case.dy, case.out) if case.backward else (case.x, case.out)
        tensors = [_strided(case.channels_first(array)) for array in arrays]
        absent = [ctypes.byref(_Strided())] * (4 - len(tensors))
        address = _library.onednn_pooling(ctypes.byref(pooling), *tensors, *absent)
    if not address:
        return []
    handle = ctypes.c_void_p(address)
    first_step = 0
    if case.backward and not isinstance(case, TrainingCase):
        _library.onednn_run(handle, 0)  # For the workspace.
        first_step = 1
    route = case.route(lambda: _library.onednn_run(handle, first_step))
    weakref.finalize(route, _library.onednn_free, handle)
    return [route]
