"""The bytes of input files, sound or not."""

import io
import struct
import zlib

import numpy as np
import tifffile


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def picture_bytes(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff_bytes(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def deep_png(pixels, *extra_chunks):
    """A 16-bit PNG. Pillow writes only grey ones."""
    height, width, channels = pixels.shape
    rows = [row.astype(">u2").tobytes() for row in pixels]
    return png_of((width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels]), rows, *extra_chunks)


def png_of(size_depth_and_type, raw_rows, *extra_chunks, interlaced=False):
    header = struct.pack(">II5B", *size_depth_and_type, 0, 0, interlaced)
    rows = zlib.compress(b"".join(b"\0" + row for row in raw_rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big")
        for chunk in (b"IHDR" + header, *extra_chunks, b"IDAT" + rows, b"IEND")
    )
