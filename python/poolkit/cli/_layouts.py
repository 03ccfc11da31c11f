"""Moving the axes of pictures into a problem's layout, and those of a result back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._failure import CommandError

_AXES = "NDHWC"


def of_rank(rank: int) -> str:
    """The layout of a picture or stack as it is read."""
    return _AXES[-max(rank, 3) :]


def _letters(layout: str) -> str:
    letters = layout.upper().replace("L", "W")
    if len(set(letters)) != len(letters) or not set("HW") <= set(letters) <= set(_AXES):
        raise CommandError(f"a picture needs a layout with H and W, such as HWC, not {layout!r}")
    return letters


def _with_missing_axes(letters: str) -> str:
    return letters + "".join(letter for letter in _AXES if letter not in letters)


def from_picture(pixels: NDArray[Any], layout: str) -> NDArray[Any]:
    """A picture or stack in another layout. Where that has no D, the pages go along N."""
    letters = _letters(layout)
    full = pixels[(None,) * (len(_AXES) - pixels.ndim)]
    if "D" not in letters and len(full) == 1:
        full = full.swapaxes(0, 1)
    if "C" not in letters and full.shape[4] != 1:
        raise CommandError(
            f"layout {layout} has no C, but the picture has {full.shape[4]} channels"
        )
    arranged = full.transpose([_AXES.index(letter) for letter in _with_missing_axes(letters)])
    if any(extent != 1 for extent in arranged.shape[len(letters) :]):
        raise CommandError(
            f"layout {layout} has no axis for the pages of a stack, whose shape is "
            f"{list(pixels.shape)} in {of_rank(pixels.ndim)}"
        )
    return np.ascontiguousarray(arranged).reshape(arranged.shape[: len(letters)])


def to_picture(array: NDArray[Any], layout: str) -> NDArray[Any] | None:
    """An array in `layout` as NDHWC pixels, or None if it has another rank."""
    letters = _letters(layout)
    if array.ndim != len(letters):
        return None
    full = array.reshape(array.shape + (1,) * (len(_AXES) - array.ndim))
    return full.transpose([_with_missing_axes(letters).index(letter) for letter in _AXES])
