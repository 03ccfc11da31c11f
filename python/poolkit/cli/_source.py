"""An input file that is open, and can be read a part at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._pictures import Channels, Picture

Part = tuple[slice, ...]
"""A range along each of the first axes."""


class Source(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    """In native byte order, however the file has it."""
    channels: Channels | None
    """None unless it is a picture, which is HWC, DHWC or NDHWC."""
    read: Callable[[Part], NDArray[Any]]
    separable: int
    """A part may be cut along so many of the first axes, and must be whole along the others."""
    is_fortran: bool = False

    @classmethod
    def of_picture(cls, picture: Picture) -> "Source":
        """One that is in memory already."""
        pixels, channels = picture
        return cls(pixels.shape, pixels.dtype, channels, pixels.__getitem__, pixels.ndim - 1)
