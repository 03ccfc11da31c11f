"""The rule against overlap, for arrays of which the library is given only a copy."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ._errors import refusal

# The exact answer can take exponential time. Arrays that need more steps count as overlapping.
_MOST_STEPS = 10**6


def _share_a_byte(first: NDArray[Any], second: NDArray[Any]) -> bool:
    # NumPy documents any positive bound, but its annotations allow only -1 and 0.
    return bool(np.may_share_memory(first, second, cast("Any", _MOST_STEPS)))


def _overlaps_itself(array: NDArray[Any]) -> bool:
    """Two elements that collide can be shifted together until one is first on the leading axis."""
    while array.ndim and array.size:
        if _share_a_byte(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def check_apart(op: str, out: NDArray[Any], others: Iterable[tuple[str, NDArray[Any]]]) -> None:
    """Refuses an `out` that overlaps itself or one of the named arrays."""
    if _overlaps_itself(out):
        raise refusal(op, "out", "must not overlap itself")
    for name, other in others:
        if _share_a_byte(out, other):
            raise refusal(op, "out", f"must not overlap {name}")
