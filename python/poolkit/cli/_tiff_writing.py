"""Writing TIFF files through tifffile, a page at a time."""

import math
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE

from ._pictures import Picture

_IMAGEJ_DTYPES = ("uint8", "uint16", "float32")
# A classic TIFF's offsets have 32 bits, and must also reach the tags of each page.
_CLASSIC_MAX_BYTES = 4 * 10**9
_PAGE_TAG_BYTES = 512


def write(file: BinaryIO, like: Picture, pages: Iterable[NDArray[Any]]) -> None:
    """Writes HWC pages, uncompressed. `like` has the NDHWC shape and the dtype of them all."""
    pixels, channels = like
    colours, count = 3 if channels.is_rgb else 1, pixels.shape[4]
    is_big = pixels.nbytes + _PAGE_TAG_BYTES * pixels[:, :, 0, 0].size >= _CLASSIC_MAX_BYTES
    options: dict[str, Any] = {"planarconfig": "contig", "extrasamples": []}
    if channels.is_rgb or channels.alpha is not None:
        axes = "TZYXS"
        options["extrasamples"] = [
            EXTRASAMPLE.UNASSALPHA if channel == channels.alpha else EXTRASAMPLE.UNSPECIFIED
            for channel in range(colours, count)
        ]
    else:
        # Channels that are no colours get a page each, which is how ImageJ opens them.
        axes, pixels = "TZCYX", np.moveaxis(pixels, 4, 2)
        pages = (plane for page in pages for plane in np.moveaxis(page, 2, 0))
        fits = pixels.dtype.name in _IMAGEJ_DTYPES and not is_big
        # In ImageJ's form, tifffile would take a width of 1 for a count of samples.
        if fits and math.prod(pixels.shape[:3]) > 1 and pixels.shape[4] > 1:
            options = {"imagej": True}
    kept = {
        letter: extent
        for letter, extent in zip(axes, pixels.shape, strict=True)
        if extent > 1 or letter in "YX"
    }
    tifffile.imwrite(
        file,
        map(np.ascontiguousarray, pages),
        shape=tuple(kept.values()),
        dtype=pixels.dtype,
        bigtiff=is_big,
        photometric="rgb" if channels.is_rgb else "minisblack",
        iccprofile=channels.profile,
        metadata={"axes": "".join(kept)},
        **options,
    )
