"""OpenCV's filters and `resize`, into given arrays. A volume goes by slices, then across them."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

import poolkit
from cases import Array, Route, buffer
from filter_cases import FilterCase
from picture_cases import PictureCase

cv2.setNumThreads(poolkit.get_num_threads())

Size = tuple[int, int]
"""Width and height, in OpenCV's order."""
Step = Callable[[], object]
Method = Callable[[Array, Array, Size], Step]


def version() -> str:
    return str(cv2.__version__)


def _dilate(x: Array, y: Array, window: Size) -> Step:
    return partial(cv2.dilate, x, cv2.getStructuringElement(cv2.MORPH_RECT, window), y)


def _blur(x: Array, y: Array, window: Size) -> Step:
    return partial(cv2.blur, x, window, y)


def _convolve(x: Array, y: Array, window: Size) -> Step:
    weights = [np.full(extent, 1 / extent) for extent in window]
    return partial(cv2.sepFilter2D, x, -1, *weights, y)


def _resize(x: Array, y: Array, _: Size, interpolation: int = cv2.INTER_AREA) -> Step:
    return partial(cv2.resize, x, y.shape[1::-1], y, interpolation=interpolation)


def _dilate_and_pick(x: Array, y: Array, window: Size) -> Step:
    """OpenCV has no maximum with a stride."""
    maxima = buffer(x.shape, x.dtype)
    element = cv2.getStructuringElement(cv2.MORPH_RECT, window)
    pick = _resize(maxima, y, window, cv2.INTER_NEAREST)
    return lambda: (cv2.dilate(x, element, maxima, anchor=(0, 0)), pick())


def _methods(case: PictureCase | FilterCase) -> list[Method]:
    if not case.averages:
        return [_dilate_and_pick if case.shrinks else _dilate]
    if not case.shrinks:
        return [_blur, _convolve]
    # At half the size, each bilinear sample lies in the middle of a block.
    bilinear: Method = partial(_resize, interpolation=cv2.INTER_LINEAR)
    return [_resize, bilinear] if case.window == 2 else [_resize]


def _route(case: PictureCase | FilterCase, method: Method) -> Route:
    x, y, window = case.x, case.out, case.window
    if case.rank == 1:
        return case.route(method(np.atleast_2d(x), np.atleast_2d(y), (window, 1)))
    if case.rank == 2:
        return case.route(method(x, y, (window, window)))
    slices = buffer((len(x), *y.shape[1:]), x.dtype)
    steps = [method(*pair, (window, window)) for pair in zip(x, slices, strict=True)]
    steps.append(method(slices.reshape(len(x), -1), y.reshape(len(y), -1), (1, window)))
    return case.route(lambda: [step() for step in steps])


def _filter_routes(case: FilterCase) -> list[Route]:
    if case.function != "window_filter" or case.axes != [0, 1]:
        return []
    x, y = (a.view(np.uint8) if a.dtype == bool else a for a in (case.x, case.out))
    if case.reducer in ("max", "min"):
        morph = cv2.dilate if case.reducer == "max" else cv2.erode
        return [case.route(partial(morph, x, case.footprint.view(np.uint8), y))]
    if case.reducer == "median" and case.is_box and (case.window <= 5 or x.dtype == np.uint8):
        return [case.route(partial(cv2.medianBlur, x, case.window, y))]
    return []


def routes(case: PictureCase | FilterCase) -> list[Route]:
    if isinstance(case, FilterCase) and not (case.averages and case.missing is None):
        return _filter_routes(case)
    return [_route(case, method) for method in _methods(case)]
