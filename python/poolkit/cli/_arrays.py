"""Fitting a file's array to a problem's dtype."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._base import dtypes
from ._failure import CommandError


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The NumPy dtype for one of poolkit's names."""
    if name != "bfloat16":
        return dtypes.numpy_dtype(name)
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


def needs_float64(array: NDArray[Any]) -> bool:
    """Whether float32 would round any of these numbers."""
    if array.dtype.kind not in "iuf" or np.can_cast(array.dtype, np.float32):
        return False
    with np.errstate(over="ignore"):
        return not np.array_equal(array.astype(np.float32), array, equal_nan=True)


def as_positions(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Integers as the type that boxes or indices need. Anything else is for the op to judge."""
    if array.dtype.kind not in "iu":
        return array
    if name == "boxes":
        return array.astype(np.float64)
    fits = int(array.max(initial=0)) < 2**63
    return array.astype(np.int64, copy=False) if fits else array
