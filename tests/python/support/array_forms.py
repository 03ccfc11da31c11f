"""The same values in awkward memory, or as another library's tensor."""

import ctypes

import numpy as np


def misaligned(source):
    result = np.empty(source.nbytes + 1, np.uint8)[1:].view(source.dtype).reshape(source.shape)
    result[...] = source
    return result


def field_of_records(source):
    records = np.zeros(source.shape, [("value", source.dtype), ("flag", "u1")])
    records["value"] = source
    return records["value"]


def read_only(source):
    result = source.copy()
    result.flags.writeable = False
    return result


class Foreign:
    """A tensor of some other library, which offers DLPack alone."""

    def __init__(self, data, device=1):
        self.data, self.dtype, self.device = data, data.dtype, device

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


class Tensor(Foreign):
    """A tensor of a library that follows the array API standard."""

    def __array_namespace__(self):
        return self

    def from_dlpack(self, source):
        return Tensor(np.from_dlpack(source))


class Proxy:
    """Hands every attribute on, as Flax's variables do."""

    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


READ_ONLY, COPIED = 1, 2


class _VersionedHeader(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


class Relabelled:
    """A tensor whose versioned capsules have some other fields."""

    def __init__(self, tensor, **fields):
        self.tensor, self.fields = tensor, fields
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, **options):
        capsule = self.tensor.__dlpack__(**options)
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        pointer_of = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
        header = _VersionedHeader.from_address(pointer_of(capsule, b"dltensor_versioned"))
        for field, value in self.fields.items():
            setattr(header, field, value)
        return capsule


class Convertible:
    """Has `__array__` alone."""

    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return self.data
