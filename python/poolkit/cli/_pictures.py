"""PNG and JPEG files, as HWC arrays of uint8 or uint16."""

import struct
import warnings
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._failure import CommandError

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JPEG_SIGNATURE = b"\xff\xd8\xff"

# Pillow keeps only the high bytes of 16-bit colour. For each of its raw modes that does so: the
# raw mode that brings the low bytes instead, and the channels that hold the high and low ones.
_LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2], [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3], [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [0, 3], [1, 3]),
}


def _open(path: Path) -> Any:
    try:
        from PIL import Image  # noqa: PLC0415 - optional
    except ImportError:
        raise CommandError("reading pictures needs Pillow: pip install pillow") from None
    return Image.open(path, formats=["PNG", "JPEG"])


def _upright(image: Any) -> Any:
    from PIL import ImageOps  # noqa: PLC0415 - optional

    return ImageOps.exif_transpose(image)


def _deep_pixels(path: Path, image: Any, raw_mode: str) -> NDArray[Any]:
    if raw_mode not in _LOW_BYTES:
        return np.asarray(_upright(image)).astype(np.uint16)[..., None]
    low_mode, high_channels, low_channels = _LOW_BYTES[raw_mode]
    with _open(path) as again:
        again.tile = [(*tile[:3], low_mode) for tile in again.tile]
        low = np.asarray(_upright(again))[..., low_channels]
    high = np.asarray(_upright(image))[..., high_channels]
    pixels: NDArray[Any] = high.astype(np.uint16) << 8 | low
    return pixels


def read(path: Path) -> NDArray[Any]:
    """The picture as a viewer shows it: upright, with its palette applied and its alpha kept."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow remarks on odd metadata and large pictures.
        with _open(path) as image:
            image.verify()  # Decoding alone checks no checksum.
        with _open(path) as image:
            if image.format == "PNG" and image.is_animated:
                raise ValueError("it is an animation")
            clear = image.info.get("transparency")
            if image.format == "PNG" and ";16" in (raw_mode := image.tile[0][3]):
                pixels = _deep_pixels(path, image, raw_mode)
                if clear is None:
                    return pixels
                alpha = (pixels != clear).any(axis=2) * np.uint16(65535)
                return np.dstack([pixels, alpha.astype(np.uint16)])
            mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
            has_alpha = clear is not None or "A" in image.getbands()
            return np.atleast_3d(np.asarray(_upright(image).convert(mode + "A" * has_alpha)))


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
