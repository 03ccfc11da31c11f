"""Turning a result into the contents of a file, or saying why its format cannot hold it."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _layouts, _npy, _pictures
from ._atomic import Writer
from ._failure import CommandError
from ._files import Input
from ._pictures import Channels, Picture

FORMATS = {
    ".npy": "NumPy",
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WebP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
_MAX_SIDES = {"PNG": 10**8, "JPEG": 65500, "WebP": 16383}
# Values below this are black on a scale that runs to 255.
_DARK = 2
# So is a whole picture that stays below this.
_DIM = 8


class Result(NamedTuple):
    array: NDArray[Any]
    layout: str
    source: Input
    """The first input, as it was read."""
    channels: Channels | None
    """What the channels mean, if they are still those of a picture."""
    has_source_scale: bool
    """Whether the values are brightnesses on the scale of a picture of integers."""
    has_stated_dtype: bool


def _check_is_not_black(pixels: NDArray[Any], name: str) -> None:
    """Refuses floats on a scale of 0 to 1. A few may overshoot it, so their sums are compared."""
    is_dark = pixels < _DARK
    dark = np.abs(pixels).sum(where=is_dark, dtype=np.float64)
    is_bright = pixels.max() >= _DIM and dark <= pixels.sum(where=~is_dark, dtype=np.float64)
    if is_bright or not pixels.any():
        return
    if pixels.max() <= 1 or (pixels % 1).any():  # Small whole numbers are labels, and are kept.
        raise CommandError(
            f"the result runs from {pixels.min():g} to {pixels.max():g} and is on a scale between "
            f"0 and 1, which a {name} would round to black; "
            "scale the input to 255, or write a .tif or .npy file"
        )


def _rounded(pixels: NDArray[Any], dtype: np.dtype[Any], holder: str, advice: str) -> NDArray[Any]:
    """Values that do not fit are an error."""
    rounded = np.rint(pixels) if pixels.dtype.kind == "f" else pixels
    limits = np.iinfo(dtype)
    if not (rounded.min().item() >= limits.min and rounded.max().item() <= limits.max):
        found = (
            "has NaN"
            if np.isnan(pixels).any()
            else f"runs from {pixels.min():g} to {pixels.max():g}"
        )
        raise CommandError(
            f"{holder} holds values from {limits.min} to {limits.max}, "
            f"but the result {found}; {advice}"
        )
    return rounded.astype(dtype, copy=False)


def _described(pixels: NDArray[Any], result: Result) -> Picture:
    """A profile holds only for values on the scale that it came with."""
    source = result.source.array.dtype
    if result.channels is None:
        is_data = pixels.dtype not in ("uint8", "uint16")
        return Picture(
            pixels, Channels(False) if is_data else _pictures.usual_channels(pixels.shape[-1])
        )
    same_scale = pixels.dtype == source or pixels.dtype.kind == source.kind == "f"
    if same_scale and result.array.dtype != bool:
        return Picture(pixels, result.channels)
    return Picture(pixels, result.channels._replace(profile=None))


def _tiff_writer(pixels: NDArray[Any], result: Result) -> Writer:
    if result.has_source_scale and not result.has_stated_dtype:
        dtype = result.source.array.dtype
        advice = "say dtype=float32 in the problem to store floats"
        pixels = _rounded(pixels, dtype, f"a TIFF of the input's {dtype}", advice)
    return _stack_writer(_described(pixels, result), (page for pages in pixels for page in pages))


def _stack_writer(like: Picture, pages: Iterable[NDArray[Any]]) -> Writer:
    with _pictures.needing_the_extra():
        from . import _tiff_writing  # noqa: PLC0415 - optional
    return partial(_tiff_writing.write, like=like, pages=pages)


def _check_shape(name: str, pixels: NDArray[Any], result: Result) -> None:
    count, depth, height, width, channels = pixels.shape
    if (count, depth) != (1, 1) or channels > 4:
        raise CommandError(
            f"a {name} holds one picture of 1 to 4 channels, but the result has shape "
            f"{list(result.array.shape)} in {result.layout}; write a .tif or .npy file"
        )
    if max(height, width) > _MAX_SIDES[name]:
        raise CommandError(
            f"a {name} holds at most {_MAX_SIDES[name]} pixels on a side, but the result is "
            f"{width} x {height}; write a .tif or .npy file"
        )
    alpha = _pictures.usual_channels(channels).alpha
    if result.channels is not None and result.channels.alpha != alpha:
        raise CommandError(
            f"in a {name}, the last of 2 or 4 channels is alpha and no other is, but the input's "
            f"{channels} channels are not so; write a .tif or .npy file"
        )


def _without_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    if _pictures.usual_channels(pixels.shape[2]).alpha is None:
        return pixels
    if pixels[..., -1].min() < 255:
        raise CommandError(
            "a JPEG has no alpha, but the result is not opaque; write a .png, .webp or .tif file"
        )
    return pixels[..., :-1]


def _vips_writer(name: str, pixels: NDArray[Any], result: Result) -> Writer:
    _check_shape(name, pixels, result)
    is_deep = result.source.array.dtype == np.uint16 and result.array.dtype != bool
    if is_deep and name != "PNG":
        raise CommandError(
            f"a {name} holds 8 bits, but the input has 16; write a .png, .tif or .npy file"
        )
    dtype = np.dtype(np.uint16 if is_deep else np.uint8)
    rounded = _rounded(pixels[0, 0], dtype, f"a {name}", "write a .npy file")
    if pixels.dtype.kind == "f" and not result.has_source_scale:
        _check_is_not_black(pixels, name)
    with _pictures.needing_the_extra():
        from . import _vips  # noqa: PLC0415 - optional
    data = _vips.encoded(
        name, _described(_without_alpha(rounded) if name == "JPEG" else rounded, result)
    )
    return lambda file: file.write(data)


def _storable(array: NDArray[Any]) -> NDArray[Any]:
    """The file formats have no bfloat16."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _visible(array: NDArray[Any]) -> NDArray[Any]:
    return array * np.uint8(255) if array.dtype == bool else array


def _as_pixels(name: str, array: NDArray[Any], layout: str) -> NDArray[Any]:
    """An NDHWC view, if the named format can hold the array."""
    if array.dtype.kind not in ("biufc" if name == "TIFF" else "biuf"):
        raise CommandError(f"a {name} cannot hold values of {array.dtype}; write a .npy file")
    pixels = _layouts.to_picture(array, layout)
    if pixels is None or pixels.size == 0:
        raise CommandError(
            f"a {name} holds {'pictures' if name == 'TIFF' else 'one picture'}, but the result "
            f"has shape {list(array.shape)}; write a .npy file"
        )
    return pixels


def writer(path: Path, result: Result) -> Writer:
    """What writes the result in the format that the path's extension names."""
    name, array = FORMATS[path.suffix.lower()], _storable(result.array)
    if name == "NumPy":
        return partial(np.save, arr=array)
    pixels = _visible(_as_pixels(name, array, result.layout))
    if array.dtype == bool:
        result = result._replace(has_source_scale=False)
    return _tiff_writer(pixels, result) if name == "TIFF" else _vips_writer(name, pixels, result)


def _regrouped(pieces: Iterable[NDArray[Any]], shape: tuple[int, ...]) -> Iterator[NDArray[Any]]:
    """Arrays of that shape, from pieces that each hold several of them or a part of one."""
    held: list[NDArray[Any]] = []
    missing = size = math.prod(shape)
    for piece in pieces:
        held.append(piece.ravel())
        missing -= piece.size
        del piece
        if missing <= 0:
            whole = (np.concatenate(held) if held[1:] else held[0]).reshape(-1, *shape)
            held, missing = [], size
            # The writer keeps some arrays, and a view would keep its whole piece.
            yield from map(np.copy, whole) if len(whole) > 1 else whole
            del whole


def piecewise_writer(
    path: Path, result: Result, pieces: Iterable[NDArray[Any]], is_fortran: bool
) -> Writer:
    """As `writer`, from consecutive runs of the elements. `result.array` has no values.

    A TIFF gets the result's own dtype. Only a .npy file can be in Fortran order.
    """
    name, shape = FORMATS[path.suffix.lower()], result.array.shape
    element, pieces = _storable(np.zeros(1, result.array.dtype)), map(_storable, pieces)
    like = np.broadcast_to(element[0], shape)
    if name == "NumPy":
        return partial(_npy.write, like=like, pieces=pieces, is_fortran=is_fortran)
    pixels = _as_pixels(name, like, result.layout)
    if name == "TIFF":
        described = _described(np.broadcast_to(_visible(element), pixels.shape), result)
        return _stack_writer(described, _regrouped(map(_visible, pieces), pixels.shape[2:]))
    _check_shape(name, pixels, result)
    (whole,) = _regrouped(pieces, shape)
    return writer(path, result._replace(array=whole))
