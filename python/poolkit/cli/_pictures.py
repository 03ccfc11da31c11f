"""Reading PNG and JPEG files as HWC arrays of uint8 or uint16."""

import io
import struct
import warnings
import zlib
from typing import Any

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
# Pillow widens these greys to 8 bits, but not the one that is marked as clear.
_GREY_SCALES = {"L;2": 85, "L;4": 17}
_ORIENTATION_TAG = 0x0112
_START_OF_SCAN = 0xDA
_HUFFMAN_FRAMES = (0xC0, 0xC1, 0xC2)
# Each block of 8 by 8 samples takes at least a bit, and subsampling saves at most half the blocks.
_MOST_PIXELS_PER_BYTE = 8 * 64 * 2


def _open(data: bytes) -> Any:
    try:
        from PIL import Image, UnidentifiedImageError  # noqa: PLC0415 - optional
    except ImportError:
        raise CommandError("reading pictures needs Pillow: pip install pillow") from None
    try:
        return Image.open(io.BytesIO(data), formats=["PNG", "JPEG"])
    except UnidentifiedImageError:
        raise ValueError("its header is damaged") from None
    except Image.DecompressionBombError:
        most = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise ValueError(f"its header claims more than {most} pixels, the limit") from None


def _is_whole_jpeg(data: bytes) -> bool:
    """Whether the scans end in a marker, and are long enough for the stated size.

    Pillow decodes a tail of zeros without complaint, and fills in what lies beyond the marker.
    """
    at, pixels = 2, 0
    while (at := data.find(b"\xff", at) + 1) and at < len(data) and data[at] != _START_OF_SCAN:
        if data[at] in _HUFFMAN_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 4)
            pixels = height * width
        if data[at] not in (0x00, 0xFF):
            at += 1 + int.from_bytes(data[at + 1 : at + 3], "big")
    has_end = at > 0 and data.find(b"\xff\xd9", at) > 0
    return has_end and pixels <= (len(data) - at) * _MOST_PIXELS_PER_BYTE


def _is_whole_png(data: bytes) -> bool:
    """Whether there is data for every row. Pillow fills missing ones with black."""
    width, height, depth, colour_type = struct.unpack_from(">IIBB", data, 16)
    channels = {2: 3, 4: 2, 6: 4}.get(colour_type, 1)
    missing: int = height * (1 + (width * channels * depth + 7) // 8)
    inflater, at = zlib.decompressobj(), len(PNG_SIGNATURE)
    while missing > 0 and at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IDAT":
            missing -= len(inflater.decompress(data[at + 8 : at + 8 + length], missing))
        at += length + 12
    return missing == 0


def _upright(pixels: NDArray[Any], image: Any) -> NDArray[Any]:
    """Pillow's own function rewrites all the metadata, and fails on any that is odd."""
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG)
    except (SyntaxError, ValueError, struct.error):
        return pixels  # Viewers ignore unreadable metadata too.
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _deep_pixels(data: bytes, image: Any, raw_mode: str) -> NDArray[Any]:
    pixels = np.atleast_3d(np.asarray(image)).astype(np.uint16)
    if raw_mode in _LOW_BYTES:
        low_mode, high_channels, low_channels = _LOW_BYTES[raw_mode]
        with _open(data) as again:
            again.tile = [(*tile[:3], low_mode) for tile in again.tile]
            pixels = pixels[..., high_channels] << 8 | np.asarray(again)[..., low_channels]
    if "transparency" not in image.info:
        return pixels
    opaque = (pixels != image.info["transparency"]).any(axis=2)
    return np.dstack([pixels, (opaque * 65535).astype(np.uint16)])


def _pixels(data: bytes, image: Any) -> NDArray[Any]:
    raw_mode = image.tile[0][3] if image.format == "PNG" else ""
    if ";16" in raw_mode:
        return _deep_pixels(data, image, raw_mode)
    has_clear_colour = "transparency" in image.info
    if has_clear_colour and image.info["transparency"] in range(16):
        image.info["transparency"] *= _GREY_SCALES.get(raw_mode, 1)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    has_alpha = has_clear_colour or "A" in image.getbands()
    return np.atleast_3d(np.asarray(image.convert(mode + "A" * has_alpha)))


def read(data: bytes) -> NDArray[Any]:
    """The picture as a viewer shows it: upright, with its palette applied and its alpha kept."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow remarks on odd metadata and large pictures.
        with _open(data) as image:
            image.verify()  # Decoding alone checks no checksum.
        with _open(data) as image:
            is_png = image.format == "PNG"
            if is_png and image.is_animated:
                raise ValueError("it is an animation")
            if not (_is_whole_png if is_png else _is_whole_jpeg)(data):
                raise ValueError("it is truncated")
            return _upright(_pixels(data, image), image)
