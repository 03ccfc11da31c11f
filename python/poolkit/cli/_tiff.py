"""Reading TIFF files, single pictures and stacks, through tifffile."""

import contextlib
import itertools
import logging
import math
import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, PHOTOMETRIC

import poolkit

from . import _pictures, _vips
from ._pictures import Channels, Picture
from ._source import Part, Source

# How many samples make a pixel's colour.
_COLOUR_SAMPLES = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
# tifffile reads what it can of a damaged file, and only logs the loss: as an error, or so worded.
_LOSS = re.compile("zeroed|missing|incomplete|corrupted file|first page|to reshape|segments")
_ODD_TAG = "invalid data type"
# What tifffile raises for a broken structure and for a cut header, and its codecs for bad data.
_DAMAGE = (tifffile.TiffFileError, struct.error, RuntimeError)


def _check_nothing_is_lost(log: list[logging.LogRecord]) -> None:
    for record in log:
        message = record.getMessage()
        if (record.levelno >= logging.ERROR or _LOSS.search(message)) and _ODD_TAG not in message:
            raise tifffile.TiffFileError(message)


def _check_readable(page: Any) -> None:
    colours = _COLOUR_SAMPLES.get(page.photometric, math.inf)
    # Only the JPEG decoder turns YCbCr into RGB.
    is_raw_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and "JPEG" not in page.compression.name
    is_odd_ink = page.photometric == PHOTOMETRIC.SEPARATED and (
        page.dtype not in ("uint8", "uint16") or page.samplesperpixel - len(page.extrasamples) != 4
    )
    if page.samplesperpixel < colours or is_raw_ycbcr or is_odd_ink:
        name = getattr(page.photometric, "name", page.photometric)
        raise ValueError(f"its colours are {name}, which must be converted to grey or RGB first")


def _appearance(page: Any) -> tuple[object, ...]:
    palette = page.colormap.tobytes() if page.photometric == PHOTOMETRIC.PALETTE else None
    return page.photometric, page.extrasamples, palette, page.tags.valueof("Orientation", 1)


def _stack(tiff: tifffile.TiffFile) -> list[Any]:
    """The file's series but for thumbnails. A stack that was saved page by page has many."""
    parts: list[Any] = [series for series in tiff.series if not series.keyframe.is_reduced]
    if not parts:
        raise tifffile.TiffFileError("no page has the full resolution")
    pages = [page for part in parts for page in part.pages if page is not None]
    shapes = list(dict.fromkeys(f"{list(part.shape)} of {part.dtype}" for part in parts))
    if len(shapes) > 1:
        raise ValueError(f"its pages differ, so they are no stack: {', '.join(shapes[:3])}")
    if len({_appearance(page.keyframe) for page in pages}) > 1:
        raise ValueError("its pages differ in their colours or orientation, so they are no stack")
    for page in pages:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=0) > page.parent.filehandle.size:
            raise tifffile.TiffFileError("a page's data ends beyond the file")
    if any(
        part.dataoffset + part.nbytes > part.parent.filehandle.size
        for part in parts
        if part.dataoffset
    ):
        raise tifffile.TiffFileError("the stack's data ends beyond the file")
    return parts


def _channels_last(array: NDArray[Any], axes: str) -> NDArray[Any]:
    """HWC, DHWC or NDHWC, from axes that have tifffile's letters."""
    for letter in "YXCS":
        if letter not in axes:
            array, axes = array[..., None], axes + letter
    array = np.moveaxis(array, [axes.index(letter) for letter in "YXCS"], range(-4, 0))
    pages = [extent for extent in array.shape[:-4] if extent > 1]
    if len(pages) > 2:
        raise ValueError(f"its pages run along {len(pages)} axes, but at most 2 can be read")
    return array.reshape(*pages, *array.shape[-4:-2], -1)


def _as_shown(pixels: NDArray[Any], page: Any) -> Picture:
    """Grey or RGB with straight alpha, from the samples as they are stored."""
    colours = _COLOUR_SAMPLES[page.photometric]
    extras = list(page.extrasamples)
    if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 and not extras:
        extras = [EXTRASAMPLE.UNASSALPHA]  # Older writers leave the tag out.
    alpha = next((colours + at for at, kind in enumerate(extras) if kind in _ALPHAS), None)
    # A pixel of 5, 6 and 5 bits comes widened to bytes.
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
    pixels = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    if page.photometric != PHOTOMETRIC.PALETTE and bits < 8:
        pixels, bits = (pixels.astype(np.uint16) * 255 // (2**bits - 1)).astype(np.uint8), 8
    is_unsigned = pixels.dtype.kind == "u"
    white = 2**bits - 1 if is_unsigned else 1

    if alpha is not None and extras[alpha - colours] == EXTRASAMPLE.ASSOCALPHA:
        opacity = pixels[..., alpha : alpha + 1] / white
        straight = pixels[..., :colours] / np.where(opacity == 0, 1, opacity)
        pixels[..., :colours] = np.rint(straight).clip(max=white) if is_unsigned else straight

    stored, profile = pixels.shape[-1], page.iccprofile
    if page.photometric == PHOTOMETRIC.MINISWHITE and is_unsigned:
        pixels[..., 0] = white - pixels[..., 0]
    elif page.photometric == PHOTOMETRIC.PALETTE:
        # Entries have 16 bits, but some writers store 8 in them.
        palette = (page.colormap.T >> 8 * int(page.colormap.max() > 255)).astype(np.uint8)
        pixels = np.concatenate([palette[pixels[..., 0]], pixels[..., 1:]], axis=-1)
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        pixels, profile = _vips.rgb_of_cmyk(pixels, profile), None
    is_rgb = page.photometric not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
    return Picture(
        _pictures.upright(pixels, page.tags.valueof("Orientation")),
        Channels(
            is_rgb,
            None if alpha is None else alpha + pixels.shape[-1] - stored,
            _pictures.profile_for(b"RGB" if is_rgb else b"GRAY", profile),
        ),
    )


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"it is truncated or damaged ({error})") from error


class _Stack:
    """A file's series, along a first axis I of their own."""

    def __init__(self, tiff: tifffile.TiffFile, log: list[logging.LogRecord]) -> None:
        first = tiff.series[0].keyframe if tiff.series else None
        if first is not None:
            _pictures.check_size(first.imagelength, first.imagewidth, first.samplesperpixel)
        _check_nothing_is_lost(log)
        self._log, self._series = log, _stack(tiff)
        self._page = self._series[0].keyframe
        _check_readable(self._page)
        self._letters = "I" + self._series[0].axes
        self._shape = (len(self._series), *self._series[0].shape)
        if 0 in self._shape:
            raise ValueError("it has no pixels")

    def source(self) -> Source:
        """It can be read in parts if its pictures are whole pages."""
        shape, letters = self._shape, self._letters
        along = [at for at, letter in enumerate(letters) if letter not in "YXCS" and shape[at] > 1]
        paged = next((n for n in range(len(shape)) if math.prod(shape[n:]) == self._page.size), 0)
        if not 0 < len(along) <= 2 or along[-1] >= paged or {"Y", "X"} & {*letters[:paged]}:
            return Source.of_picture(self._whole())

        def picture(part: Part) -> Picture:
            ranges = [range(extent) for extent in shape[:paged]]
            for at, cut in zip(along, part, strict=False):
                ranges[at] = ranges[at][cut]
            self._check_size(*map(len, ranges), self._page.size)
            numbers = np.ravel_multi_index(np.ix_(*ranges), shape[:paged])
            pages = self._pages(numbers.ravel().tolist()).reshape(*numbers.shape, *shape[paged:])
            pixels, channels = _as_shown(_channels_last(pages, letters), self._page)
            extents = (numbers.shape[at] for at in along)
            return Picture(pixels.reshape(*extents, *pixels.shape[-3:]), channels)

        def read(part: Part) -> NDArray[Any]:
            with _decoding():
                return picture(part).pixels

        first, channels = picture((slice(1),) * len(along))
        extents = (*(shape[at] for at in along), *first.shape[-3:])
        return Source(extents, first.dtype, channels, read, len(along))

    def _check_size(self, *extents: int) -> None:
        height, width = self._page.imagelength, self._page.imagewidth
        _pictures.check_size(height, width, math.prod(extents) // max(height * width, 1))

    def _whole(self) -> Picture:
        self._check_size(*self._shape)
        arrays = [series.asarray(maxworkers=poolkit.get_num_threads()) for series in self._series]
        _check_nothing_is_lost(self._log)
        array = arrays[0][None] if len(arrays) == 1 else np.stack(arrays)
        return _as_shown(_channels_last(array, self._letters), self._page)

    def _pages(self, numbers: list[int]) -> NDArray[Any]:
        """A row for each of the pages, which are counted through all series."""
        size, count = self._page.size, self._series[0].size // self._page.size
        rows = np.empty((len(numbers), size), self._series[0].dtype)
        row = 0
        for index, group in itertools.groupby(numbers, lambda number: number // count):
            series, keys = self._series[index], [number % count for number in group]
            target, row = rows[row : row + len(keys)], row + len(keys)
            if series.dataoffset is None or series.transform is not None:
                pages = series.asarray(key=keys, maxworkers=poolkit.get_num_threads())
                target[...] = pages.reshape(target.shape)
                continue
            # Beyond 4 GB, ImageJ describes only the first page, and the others follow its data.
            stored = series.dtype.newbyteorder(series.parent.byteorder)
            for key, page in zip(keys, target, strict=True):
                offset = series.dataoffset + key * page.nbytes
                page[...] = series.parent.filehandle.read_array(stored, size, offset)
        _check_nothing_is_lost(self._log)
        return rows


def opened(file: BinaryIO, held: contextlib.ExitStack) -> Source:
    """The picture or stack as a viewer shows it, in the file's own type of value."""
    log = held.enter_context(_pictures.warnings_of("tifffile"))
    with _decoding():
        return _Stack(held.enter_context(tifffile.TiffFile(file)), log).source()
