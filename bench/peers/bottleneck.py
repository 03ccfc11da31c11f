"""bottleneck's moving windows, one axis after another. It is compiled for no narrow integer."""

import bottleneck
import numpy as np

from cases import Array, Route
from picture_cases import PictureCase


def version() -> str:
    return str(bottleneck.__version__)


def routes(case: PictureCase) -> list[Route]:
    if case.shrinks or case.dtype.kind != "f":
        return []
    move = bottleneck.move_mean if case.averages else bottleneck.move_max

    def run() -> Array:
        y = case.x
        for axis in case.axes:
            y = move(y, case.window, axis=axis)
        return y

    # Its windows end at their output, where the case's are centred on it.
    return [Route(run, lambda: np.roll(run(), -(case.window // 2), case.axes))]
