"""Fitting a file's array to a problem's dtype and layout."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .. import _dtypes
from ._failure import CommandError


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The NumPy dtype for one of poolkit's names."""
    if name != "bfloat16":
        return _dtypes.numpy_dtype(name)
    try:
        import ml_dtypes  # noqa: PLC0415 - optional
    except ImportError:
        raise CommandError("bfloat16 needs ml_dtypes: pip install ml_dtypes") from None
    return cast("np.dtype[Any]", np.dtype(ml_dtypes.bfloat16))


def converted(array: NDArray[Any], name: str) -> NDArray[Any]:
    """`array` in the named dtype, to which it may be rounded but not cut."""
    dtype = numpy_dtype(name)
    if name == "bfloat16" and array.dtype == "V2":
        return array.view(dtype)  # NumPy saves bfloat16 as raw bytes.
    rounds = "float" in name and array.dtype.kind in "biuf"
    if not rounds and (dtype.kind == "V" or not np.can_cast(array.dtype, dtype, "safe")):
        raise CommandError(f"dtype={name} cannot hold values of {array.dtype}")
    with np.errstate(over="ignore"):
        result = array.astype(dtype, copy=False)
    if rounds and result is not array and (np.isinf(result) & np.isfinite(array)).any():
        raise CommandError(f"dtype={name} cannot hold the input's largest values")
    return result


def as_positions(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Integers as the type that boxes or indices need. Anything else is for the op to judge."""
    if array.dtype.kind not in "iu":
        return array
    if name == "boxes":
        return array.astype(np.float64)
    fits = int(array.max(initial=0)) < 2**63
    return array.astype(np.int64, copy=False) if fits else array


def _letters(layout: str) -> str:
    letters = layout.upper().replace("L", "W")
    if len(set(letters)) != len(letters) or not set("HW") <= set(letters) <= set("NDHWC"):
        raise CommandError(f"a picture needs a layout with H and W, such as HWC, not {layout!r}")
    return letters


def from_picture(pixels: NDArray[Any], layout: str) -> NDArray[Any]:
    """HWC pixels in another layout."""
    letters = _letters(layout)
    if "C" not in letters and pixels.shape[2] != 1:
        raise CommandError(
            f"layout {layout} has no C, but the picture has {pixels.shape[2]} channels"
        )
    order = [*letters, *(letter for letter in "NDC" if letter not in letters)]
    arranged = pixels[None, None].transpose(["NDHWC".index(letter) for letter in order])
    return np.ascontiguousarray(arranged).reshape(arranged.shape[: len(letters)])


def to_picture(array: NDArray[Any], layout: str) -> NDArray[Any]:
    """An array in `layout` as HWC pixels."""
    letters = _letters(layout)
    order = [*letters, *(letter for letter in "NDC" if letter not in letters)]
    full: Any = None
    if array.ndim == len(letters):
        full = array.reshape(array.shape + (1,) * (5 - array.ndim))
        full = full.transpose([order.index(letter) for letter in "NDHWC"])
    if full is None or full.shape[:2] != (1, 1) or not 1 <= full.shape[4] <= 4 or full.size == 0:
        raise CommandError(
            f"a PNG holds one picture of 1 to 4 channels, but the result has shape "
            f"{list(array.shape)} in {layout}; write a .npy file"
        )
    pixels: NDArray[Any] = full[0, 0]
    return pixels
