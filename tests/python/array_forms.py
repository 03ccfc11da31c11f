"""The same values in awkward memory, or as another library's tensor."""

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
