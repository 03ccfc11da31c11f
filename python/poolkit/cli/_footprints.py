"""The footprints that `--footprint` names."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _files
from ._failure import CommandError

_RANKS = {"disk": 2, "ball": 3}
_MAX_ELEMENTS = 2**24


def _from_file(path: Path) -> NDArray[Any]:
    array, channels = _files.read(path)
    if channels is None:
        return array
    if array.shape[-1] != 1:
        raise CommandError(f"a footprint must be grey, but {path} has {array.shape[-1]} channels")
    return array[..., 0].astype(bool)


def named(text: str, cross_rank: int) -> NDArray[Any]:
    """Disks and balls are those of scikit-image."""
    form, colon, digits = text.partition(":")
    if form not in ("cross", *_RANKS) or (not colon and Path(text).is_file()):
        return _from_file(Path(text))
    if not re.fullmatch("[0-9]{1,9}", digits):
        raise CommandError(f"--footprint needs a whole radius, such as {form}:3, but is {text}")
    radius, rank = int(digits), _RANKS.get(form, cross_rank)
    if (2 * radius + 1) ** rank > _MAX_ELEMENTS:
        raise CommandError(f"--footprint {text} would have more than {_MAX_ELEMENTS} elements")
    offsets = [place - radius for place in np.indices((2 * radius + 1,) * rank, sparse=True)]
    if form == "cross":
        return np.asarray(sum(offset != 0 for offset in offsets) <= 1)
    return np.asarray(sum(offset**2 for offset in offsets) <= radius**2)
