"""PNG, JPEG and WebP files and colour conversion, through libvips.

libvips gets only bytes, since it would take the brackets in a file's name for options.
"""

import re
from typing import Any, BinaryIO

import numpy as np
import pyvips
from numpy.typing import NDArray

from . import _pictures
from ._failure import CommandError
from ._pictures import Picture

pyvips.operation_block_set("VipsForeignLoad", True)
for _format in ("Png", "Jpeg", "Webp"):
    pyvips.operation_block_set(f"VipsForeignLoad{_format}Buffer", False)
# Nothing is decoded twice, so the cache would only hold memory. Each codec runs on one thread.
pyvips.cache_set_max(0)
pyvips.concurrency_set(1)

_PROFILE = "icc-profile-data"
# libjpeg's warnings about habits of cameras and editors. Its others mean that pixels are lost.
_HARMLESS = re.compile("extraneous bytes|JFIF revision|Invalid SOS|Adobe color|bad ICC marker")
# The chunk that counts a PNG's frames, unless it counts one. libvips would read just the first.
_PNG_ANIMATION = re.compile(rb"\x00\x00\x00\x08acTL(?!\x00\x00\x00\x01)")
# libvips always stores a resolution. This is 72 dots per inch, which viewers assume without one.
_PIXELS_PER_MILLIMETRE = 72 / 25.4
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"filter": "up"},
    "JPEG": {"Q": 95, "subsample_mode": "off", "optimize_coding": True},
    "WebP": {"lossless": True, "exact": True},
}


def _field(image: pyvips.Image, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None


def _image_of(pixels: NDArray[Any], interpretation: str, profile: bytes | None) -> pyvips.Image:
    image = pyvips.Image.new_from_array(pixels).copy(
        interpretation=interpretation, xres=_PIXELS_PER_MILLIMETRE, yres=_PIXELS_PER_MILLIMETRE
    )
    if profile:
        image.set_type(pyvips.GValue.blob_type, _PROFILE, profile)
    return image


def _in_srgb(pixels: NDArray[Any], interpretation: str, profile: bytes) -> NDArray[Any]:
    """Channels after those that the profile describes stay as they are."""
    image = _image_of(pixels.reshape(-1, *pixels.shape[-2:]), interpretation, profile)
    image = image.icc_transform(
        "srgb", embedded=True, intent="perceptual", depth=8 * pixels.itemsize
    )
    result: NDArray[Any] = image.numpy().reshape(*pixels.shape[:-1], image.bands)
    return result


def rgb_of_cmyk(pixels: NDArray[Any], profile: bytes | None) -> NDArray[Any]:
    """As browsers show inks: by their profile, and without one as the complements of RGB."""
    if profile := _pictures.profile_for(b"CMYK", profile):
        return _in_srgb(pixels, "cmyk", profile)
    white = np.iinfo(pixels.dtype).max
    colours = ((~pixels[..., :3]).astype(np.uint32) * ~pixels[..., 3:4] + white // 2) // white
    return np.concatenate([colours.astype(pixels.dtype), pixels[..., 4:]], axis=-1)


def _decoded(data: bytes, fail_on: str) -> Picture:
    pyvips.vips_lib.vips_error_clear()  # It still holds an earlier file's warnings.
    image = pyvips.Image.new_from_buffer(data, "", access="sequential", fail_on=fail_on)
    _pictures.check_size(image.height, image.width, image.bands)
    is_png = image.get("vips-loader") == "pngload_buffer"
    if (_field(image, "n-pages") or 1) > 1 or (is_png and _PNG_ANIMATION.search(data)):
        raise ValueError("it is an animation")
    pixels = image.numpy().reshape(image.height, image.width, image.bands)
    # libvips looks for libjpeg's warnings before it reads rows, so it misses those of the last.
    pending = pyvips.Error("")
    if fail_on == "warning" and "VipsJpeg" in pending.detail:
        raise pending
    profile = _field(image, _PROFILE)
    if image.interpretation == "cmyk":
        pixels = rgb_of_cmyk(pixels, profile)
        profile = None
    channels = _pictures.usual_channels(pixels.shape[2])
    return Picture(
        _pictures.upright(pixels, _field(image, "orientation")),
        channels._replace(
            profile=_pictures.profile_for(b"RGB" if channels.is_rgb else b"GRAY", profile)
        ),
    )


def _decoded_whole(data: bytes) -> Picture:
    try:
        return _decoded(data, "warning")
    except pyvips.Error as error:
        if not _HARMLESS.search(error.detail):
            raise
    return _decoded(data, "truncated")


def read(start: bytes, rest: BinaryIO) -> Picture:
    """The picture as a viewer shows it: upright, with its palette applied and its alpha kept."""
    loader = pyvips.vips_lib.vips_foreign_find_load_buffer(start, len(start))
    if not loader:
        raise ValueError("it is not a .npy, PNG, JPEG, WebP or TIFF file")
    data = start + rest.read()
    if b"Jpeg" in pyvips.ffi.string(loader):
        # An unfinished download may end in zeros, which would be decoded as pixels.
        data = data.rstrip(b"\0")
    with _pictures.warnings_of("pyvips") as warnings:
        try:
            return _decoded_whole(data)
        except pyvips.Error as error:
            # libpng's reason comes as a warning, and libjpeg's in the error.
            reasons = [*error.detail.splitlines(), *(record.getMessage() for record in warnings)]
            telling = [reason for reason in reasons if "error in tile" not in reason]
            shown = "; ".join(list(dict.fromkeys(telling))[:3]).replace("VIPS: ", "")
            raise ValueError(f"it is truncated or damaged ({shown or error.message})") from error


def encoded(name: str, picture: Picture) -> bytes:
    """A file of the named format, from HWC pixels that it can hold."""
    pixels, channels = np.ascontiguousarray(picture.pixels), picture.channels
    is_rgb, profile = pixels.shape[2] >= 3, channels.profile
    try:
        if name == "WebP" and profile and not is_rgb:  # WebP has no greys, nor profiles for them.
            pixels, is_rgb, profile = _in_srgb(pixels, "b-w", profile), True, None
        interpretations = ("grey16", "rgb16") if pixels.dtype == np.uint16 else ("b-w", "srgb")
        image = _image_of(pixels, interpretations[is_rgb], profile)
        return bytes(image.write_to_buffer(f".{name.lower()}", keep="icc", **_SAVE_OPTIONS[name]))
    except pyvips.Error as error:
        raise CommandError(f"cannot encode the result as {name}: {error}") from error
