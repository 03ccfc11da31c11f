"""What pictures have in common, whatever their format."""

import contextlib
import logging
import logging.handlers
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._failure import CommandError

MAX_VALUES = 2**31
# Decoders fill several whole rows before they find that a file has no data for them.
MAX_SIDE = 2**20


class Channels(NamedTuple):
    """What a picture's channels mean."""

    is_rgb: bool
    """Whether the first three are red, green and blue."""
    alpha: int | None = None
    """The channel of opacities. The others are not premultiplied by it."""
    profile: bytes | None = None
    """The ICC profile of the colours."""


class Picture(NamedTuple):
    pixels: NDArray[Any]
    """HWC, or for a stack DHWC or NDHWC."""
    channels: Channels


def usual_channels(count: int) -> Channels:
    """Grey or RGB, with or without alpha, as in a PNG. More than 4 channels are plain data."""
    return Channels(count in (3, 4), count - 1 if count in (2, 4) else None)


def profile_for(space: bytes, profile: bytes | None) -> bytes | None:
    """`profile`, if it is whole and for this colour space. Viewers ignore any other too."""
    if profile is None or len(profile) < int.from_bytes(profile[:4], "big"):
        return None
    return profile if profile[16:20].strip() == space else None


def check_size(height: int, width: int, *other_extents: int) -> None:
    values = math.prod((height, width, *other_extents))
    if max(height, width) > MAX_SIDE or values > MAX_VALUES:
        raise ValueError(
            f"its header claims more than the limit of {MAX_VALUES} values and {MAX_SIDE} pixels "
            f"on a side: it is {width} x {height} with {values} values in all"
        )


def upright(pixels: NDArray[Any], orientation: object) -> NDArray[Any]:
    """C-contiguous pixels, turned as the orientation tag of EXIF and TIFF says."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-3, -2)
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, -2)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, -3)
    return np.ascontiguousarray(pixels)


@contextlib.contextmanager
def needing_the_extra(what: str = "a file other than .npy") -> Iterator[None]:
    """For importing the modules that need the libraries of the extra `images`."""
    try:
        yield
    except ImportError as error:
        raise CommandError(f"{what} needs {error.name}: pip install 'poolkit[images]'") from None


@contextlib.contextmanager
def warnings_of(library: str) -> Iterator[list[logging.LogRecord]]:
    """Collects what a library logs meanwhile, which then is not printed."""
    handler = logging.handlers.BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    logging.getLogger(library).addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger(library).removeHandler(handler)
