"""Writing HWC arrays as PNG files."""

import struct
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._failure import CommandError
from ._pictures import PNG_SIGNATURE


def quantize(pixels: NDArray[Any], deep: bool) -> NDArray[Any]:
    """Values rounded to 8 bits, or to 16 if `deep`. Any that do not fit are an error."""
    if pixels.dtype.kind not in "biuf":
        raise CommandError(f"a PNG cannot hold values of {pixels.dtype}; write a .npy file")
    dtype = np.uint16 if deep else np.uint8
    rounded = np.rint(pixels.astype(np.float64))
    if not (rounded.min() >= 0 and rounded.max() <= np.iinfo(dtype).max):
        raise CommandError(
            f"a PNG holds values from 0 to {np.iinfo(dtype).max}, but the result runs from "
            f"{pixels.min():g} to {pixels.max():g}; write a .npy file"
        )
    result: NDArray[Any] = rounded.astype(dtype)
    return result


def write_png(file: BinaryIO, pixels: NDArray[Any]) -> None:
    """Writes 1 to 4 channels of uint8 or uint16. Pillow cannot write 16-bit colour."""
    height, width, channels = pixels.shape
    rows = (
        pixels.astype(pixels.dtype.newbyteorder(">"), order="C").reshape(height, -1).view(np.uint8)
    )
    up_filter = 2  # Each row is stored as its difference from the one above.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, up_filter, axis=1)
    colour_type = (0, 4, 2, 6)[channels - 1]
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colour_type, 0, 0, 0)
    file.write(PNG_SIGNATURE)
    for kind, data in (
        (b"IHDR", header),
        (b"IDAT", zlib.compress(filtered.tobytes())),
        (b"IEND", b""),
    ):
        file.write(
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )
