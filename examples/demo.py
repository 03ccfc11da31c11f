"""Filters and pools a photograph, times each step beside SciPy or NumPy, and draws the results."""

import argparse
import importlib.resources
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.morphology import disk

import poolkit
from poolkit.cli import _files
from poolkit.cli._failure import CommandError

Pixels = NDArray[Any]

PANEL, CAPTION, COLUMNS = 384, 36, 3
# SciPy's median of a whole camera picture takes minutes.
LONGEST_SIDE = 1024
BLOCK = 8


class Step(NamedTuple):
    name: str
    ours: Callable[[Pixels], Any]
    peer: str
    theirs: Callable[[Pixels], Any]


def blocks_of(x: Pixels) -> Pixels:
    return x.reshape(len(x) // BLOCK, BLOCK, -1, BLOCK, 3)


STEPS = [
    Step(
        "Median of 7 x 7",
        lambda x: poolkit.window_filter(x, "median", 7, axes=(0, 1), dtype=x.dtype),
        "SciPy",
        lambda x: ndimage.median_filter(x, 7, axes=(0, 1)),
    ),
    Step(
        "Maximum in a disk of radius 6",
        lambda x: poolkit.window_filter(x, "max", footprint=disk(6), axes=(0, 1)),
        "SciPy",
        lambda x: ndimage.maximum_filter(x, footprint=disk(6)[..., None]),
    ),
    Step(
        "Minimum of 15 x 15",
        lambda x: poolkit.window_filter(x, "min", 15, axes=(0, 1)),
        "SciPy",
        lambda x: ndimage.minimum_filter(x, 15, axes=(0, 1)),
    ),
    Step(
        f"Max pool of {BLOCK} x {BLOCK}",
        lambda x: poolkit.max_pool(x, BLOCK, layout="HWC"),
        "NumPy",
        lambda x: blocks_of(x).max(axis=(1, 3)),
    ),
    Step(
        f"Average pool of {BLOCK} x {BLOCK}",
        lambda x: poolkit.avg_pool(x, BLOCK, layout="HWC"),
        "NumPy",
        lambda x: np.rint(blocks_of(x).mean(axis=(1, 3))),
    ),
]


def load(path: Path) -> Pixels:
    """The picture as RGB bytes, in whole blocks."""
    pixels, channels = _files.read(path)
    if channels is None or pixels.ndim != 3 or pixels.dtype not in ("uint8", "uint16"):
        raise CommandError(f"{path} is not a single picture of 8 or 16 bits")
    levels = pixels / np.float32(np.iinfo(pixels.dtype).max)
    colours = levels[..., [0, 1, 2] if channels.is_rgb else [0, 0, 0]]
    if channels.alpha is not None:  # On white, as the sheet is.
        colours = 1 - (1 - colours) * levels[..., channels.alpha, None]
    shrink = -(-max(colours.shape) // LONGEST_SIDE)
    colours = poolkit.block_reduce(colours * 255, "mean", shrink, axes=(0, 1), dtype=np.uint8)
    height, width, _ = colours.shape
    return np.pad(colours, [(0, -height % BLOCK), (0, -width % BLOCK), (0, 0)], "edge")


def run(step: Step, x: Pixels) -> tuple[str, Pixels]:
    """The step's result, after a caption with both times."""
    result = step.ours(x)
    if not np.array_equal(result, step.theirs(x)):
        raise SystemExit(f"demo: poolkit and {step.peer} disagree on: {step.name}")
    ours = min(timeit.repeat(lambda: step.ours(x), number=1, repeat=3))
    theirs = min(timeit.repeat(lambda: step.theirs(x), number=1, repeat=3))
    times = f"poolkit {1e3 * ours:.2f} ms, {step.peer} {1e3 * theirs:.2f} ms ({theirs / ours:.0f}x)"
    print(f"{step.name:<31}{times}", flush=True)
    return f"{step.name}\n{times}", result


def draw(results: dict[str, Pixels]) -> Image.Image:
    rows = -(-len(results) // COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * PANEL, rows * (PANEL + CAPTION)), "white")
    for number, (caption, pixels) in enumerate(results.items()):
        left, top = number % COLUMNS * PANEL, number // COLUMNS * (PANEL + CAPTION)
        picture = Image.fromarray(pixels)
        scale = (PANEL - 4) / max(picture.size)
        width, height = (max(1, round(extent * scale)) for extent in picture.size)
        sheet.paste(
            picture.resize((width, height), Image.Resampling.BOX), (left + 2, top + CAPTION)
        )
        ImageDraw.Draw(sheet).text((left + 4, top + 4), caption, fill="black")
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="default: one of scikit-image's")
    parser.add_argument("--output", type=Path, default=Path("demo.png"))
    arguments = parser.parse_args()
    path = arguments.image or importlib.resources.files("skimage") / "data" / "astronaut.png"
    try:
        x = load(Path(str(path)).expanduser())
    except CommandError as error:
        raise SystemExit(f"demo: {error}") from None
    poolkit.set_num_threads(1)  # SciPy and NumPy have one.
    print(f"{x.shape[1]} x {x.shape[0]} RGB pixels, on one thread")
    draw({"The picture": x} | dict(run(step, x) for step in STEPS)).save(arguments.output)
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
