"""Cleans a noisy picture of the Hubble telescope and builds its pyramid, beside SciPy.

It prints the time of each step in both libraries, and draws the results.
"""

import argparse
import importlib.resources
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.morphology import disk

import poolkit

Pixels = NDArray[Any]
Step = Callable[[Pixels], Any]

SPECK = disk(3).astype(bool)
# Wider than any galaxy, so that an opening leaves only the sky.
SKY = 101
LEVELS = 4
PANEL, CAPTION, ZOOM = 500, 24, 2


def despeckle(x: Pixels) -> Any:
    return poolkit.window_filter(x, "median", footprint=SPECK, axes=(0, 1), dtype=x.dtype)


def despeckle_in_scipy(x: Pixels) -> Any:
    return ndimage.median_filter(x, footprint=SPECK[..., None])


def subtract_sky(x: Pixels) -> Any:
    darkest = poolkit.window_filter(x, "min", SKY, axes=(0, 1))
    return x - poolkit.window_filter(darkest, "max", SKY, axes=(0, 1))


def subtract_sky_in_scipy(x: Pixels) -> Any:
    return ndimage.white_tophat(x, (SKY, SKY, 1))


def halve(x: Pixels) -> Any:
    return poolkit.block_reduce(x, "mean", 2, axes=(0, 1), dtype=x.dtype)


def halve_in_scipy(x: Pixels) -> Any:
    means = ndimage.uniform_filter(x, (2, 2, 1), np.float32, "nearest", origin=(-1, -1, 0))
    return np.rint(means[::2, ::2]).astype(x.dtype)


def timed(step: Step, x: Pixels) -> tuple[Pixels, float]:
    start = time.perf_counter()
    return step(x), 1e3 * (time.perf_counter() - start)


def compare(name: str, ours: Step, theirs: Step, x: Pixels) -> tuple[Pixels, str]:
    """The step's result, and a line with both times."""
    (result, our_time), (expected, their_time) = timed(ours, x), timed(theirs, x)
    if not np.array_equal(result, expected):
        raise SystemExit(f"poolkit and SciPy disagree on: {name}")
    return result, f"{name}: poolkit {our_time:.1f} ms, SciPy {their_time:.1f} ms"


def brightened(x: Pixels) -> Image.Image:
    """A square root shows the faint sky and its noise."""
    return Image.fromarray(np.rint(np.sqrt(255.0 * x)).astype(np.uint8))


def draw(noisy: Pixels, clean: Pixels, pyramid: list[Pixels], lines: list[str]) -> Image.Image:
    top = PANEL + 2 * CAPTION
    sheet = Image.new("RGB", (2 * PANEL, top + len(pyramid[0])), "white")
    pen = ImageDraw.Draw(sheet)
    for left, caption, x in [(0, "A corner as it was taken", noisy), (PANEL, "Cleaned", clean)]:
        corner = x[: PANEL // ZOOM, : PANEL // ZOOM - 2]
        sheet.paste(brightened(corner.repeat(ZOOM, 0).repeat(ZOOM, 1)), (left, CAPTION))
        pen.text((left + 4, 6), caption, fill="black")
    pen.text((4, top - CAPTION + 6), "The pyramid of the cleaned picture", fill="black")
    left = 0
    for level in pyramid:
        sheet.paste(brightened(level), (left, top))
        left += level.shape[1] + 4
    pen.text((PANEL + 12, top + len(pyramid[1]) + 12), "\n".join(lines), fill="black")
    return sheet


def process(noisy: Pixels) -> tuple[Image.Image, list[str]]:
    smooth, first = compare("Median in a disk", despeckle, despeckle_in_scipy, noisy)
    clean, second = compare("Sky subtracted", subtract_sky, subtract_sky_in_scipy, smooth)
    level, pyramid, lines = clean, [], [first, second]
    for number in range(1, LEVELS + 1):
        level, line = compare(f"Level {number}", halve, halve_in_scipy, level)
        pyramid.append(level)
        lines.append(line)
    return draw(noisy, clean, pyramid, lines), lines


def load() -> Pixels:
    """The file comes with scikit-image."""
    path = importlib.resources.files("skimage") / "data" / "hubble_deep_field.jpg"
    return np.asarray(Image.open(str(path)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("deep_field.png"))
    output = parser.parse_args().output
    poolkit.set_num_threads(1)  # SciPy has one.
    sheet, lines = process(load())
    sheet.save(output)
    print(*lines, f"wrote {output}", sep="\n")


if __name__ == "__main__":
    main()
