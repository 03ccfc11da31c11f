"""Single calls of scipy.ndimage, from tiny arrays on. A mode is a size."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy import ndimage
from skimage.morphology import disk

import poolkit.scipy
from adapted import Program
from cases import Array, Route

enable = poolkit.scipy.enable

_SIDES = {"4²": 4, "32²": 32, "100²": 100, "700²": 700}
_DISK = disk(5).astype(bool)


def version() -> str:
    return str(scipy.__version__)


def _call(dtype: str, function: Callable[[Array], Any]) -> Program:
    def start(mode: str) -> Route:
        levels = np.random.default_rng(0).uniform(0, 255, (_SIDES[mode],) * 2)
        x = levels > 25 if dtype == "bool" else levels.astype(dtype)
        return Route.allocating(lambda: function(x))

    return Program(start)


MODES = tuple(_SIDES)
PROGRAMS = {
    "Maximum 3x3, uint8": _call("uint8", lambda x: ndimage.maximum_filter(x, 3)),
    "Minimum 15x15, float64": _call("float64", lambda x: ndimage.minimum_filter(x, 15)),
    "Maximum 1-D of 9, float32": _call("float32", lambda x: ndimage.maximum_filter1d(x, 9)),
    "Erosion, disk of 11, uint16": _call(
        "uint16", lambda x: ndimage.grey_erosion(x, footprint=_DISK)
    ),
    "Median 3x3, float64": _call("float64", lambda x: ndimage.median_filter(x, 3)),
    "Median 7x7, uint16": _call("uint16", lambda x: ndimage.median_filter(x, 7)),
    "Median of 101, one series of float64": _call(
        "float64", lambda x: ndimage.median_filter(x.ravel(), 101)
    ),
    "Percentile 5x5, int64": _call("int64", lambda x: ndimage.percentile_filter(x, 20, 5)),
    "Uniform 7x7, float64": _call("float64", lambda x: ndimage.uniform_filter(x, 7)),
    "Uniform 7x7, uint8": _call("uint8", lambda x: ndimage.uniform_filter(x, 7)),
    "Uniform 1-D of 51, int16": _call("int16", lambda x: ndimage.uniform_filter1d(x, 51)),
    "Binary erosion, cross": _call("bool", ndimage.binary_erosion),
    "Binary closing, 5 iterations": _call(
        "bool", lambda x: ndimage.binary_closing(x, iterations=5)
    ),
    "Filling holes": _call("bool", ndimage.binary_fill_holes),
}
