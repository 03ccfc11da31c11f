""".npy files, whole or in pieces. A header may claim any size."""

import io
import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._source import Part, Source

SIGNATURE = np.lib.format.MAGIC_PREFIX
# More than NumPy accepts, but it would allocate a header's stated length before it checks that.
_MAX_HEADER_BYTES = 2**17


def _check_header(path: Path) -> None:
    with path.open("rb") as file:
        start = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    # Version 3 differs from 2 only in the encoding of field names.
    if np.lib.format.read_magic(start) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(start)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(start)
    if dtype.itemsize == 0:  # The file could hold any number, and NumPy would copy them one by one.
        raise ValueError("its elements have no bytes")
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise ValueError(f"no array can have its shape, {list(shape)}")
    size, held = math.prod(shape) * dtype.itemsize, path.stat().st_size - start.tell()
    if size > held and not dtype.hasobject:
        raise ValueError(f"it is truncated: its header claims {size} bytes but it holds {held}")


def opened(path: Path) -> Source:
    if not path.is_file():
        raise ValueError("a .npy input must be a regular file, not a pipe")
    _check_header(path)
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    dtype = mapped.dtype.newbyteorder("=")

    def read(part: Part) -> NDArray[Any]:
        # A mapping keeps the pages that were read, so each part gets its own.
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False)[(*part, ...)], dtype)

    return Source(mapped.shape, dtype, None, read, mapped.ndim, np.isfortran(mapped))


def write(
    file: BinaryIO, like: NDArray[Any], pieces: Iterable[NDArray[Any]], is_fortran: bool
) -> None:
    """Writes an array with the shape and dtype of `like`, from consecutive runs of its elements."""
    header = {"descr": like.dtype.str, "fortran_order": is_fortran, "shape": like.shape}
    np.lib.format.write_array_header_1_0(file, header)
    for piece in pieces:
        file.write(piece.ravel("F" if is_fortran else "C").data)
