"""Pools and rearranges a photograph, prints each op's speed, and draws the results side by side."""

import argparse
import importlib.resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import poolkit
from poolkit.cli import _files
from poolkit.cli._bench import describe_timing, time_plan
from poolkit.cli._failure import CommandError

PANEL = 384
CAPTION = 24
COLUMNS = 3


def load(path: Path) -> NDArray[np.float32]:
    """The picture as HWC colours from 0 to 255, with even extents for the blocks of 2."""
    pixels, channels = _files.read(path)
    if channels is None or pixels.ndim != 3 or pixels.dtype not in ("uint8", "uint16"):
        raise CommandError(f"{path} is not a single picture of 8 or 16 bits")
    levels = pixels / np.float32(np.iinfo(pixels.dtype).max)
    colours = levels[..., [0, 1, 2] if channels.is_rgb else [0, 0, 0]]
    if channels.alpha is not None:  # On white, as the sheet is.
        colours = 1 - (1 - colours) * levels[..., channels.alpha, None]
    colours = np.pad(colours, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
    return np.ascontiguousarray(colours * 255, np.float32)


def apply(op: str, shape: tuple[int, ...], *inputs: NDArray[Any], **options: Any) -> NDArray[Any]:
    plan = poolkit.plan(op, shape, "float32", layout="HWC", **options)
    print(f"{plan}\n    kernel {plan.kernel}: {describe_timing(*time_plan(plan, *inputs))}")
    result: NDArray[Any] = plan(*inputs)
    return result


def panels(x: NDArray[Any]) -> dict[str, NDArray[Any]]:
    eighths = {"window": 8, "padding": "same"}
    brightest = apply("max_pool", x.shape, x, **eighths)
    blurred = apply("avg_pool", x.shape, x, window=15, strides=1, padding="same")
    argmax = apply("max_pool_grad", x.shape, x, np.full_like(brightest, 255), **eighths)
    deep = apply("space_to_depth", x.shape, x, block=2)
    restored = apply("depth_to_space", deep.shape, deep, block=2)
    quarters = np.split(deep, 4, axis=2)
    return {
        "input": x,
        "max_pool, window 8": brightest,
        "avg_pool, window 15, stride 1": blurred,
        "max_pool_grad: each window's argmax": argmax,
        "space_to_depth, block 2: its 12 channels": np.vstack(
            [np.hstack(quarters[:2]), np.hstack(quarters[2:])]
        ),
        "depth_to_space of that": restored,
    }


def draw(results: dict[str, NDArray[Any]]) -> Image.Image:
    rows = -(-len(results) // COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * PANEL, rows * (PANEL + CAPTION)), "white")
    for number, (caption, pixels) in enumerate(results.items()):
        left, top = number % COLUMNS * PANEL, number // COLUMNS * (PANEL + CAPTION)
        picture = Image.fromarray(np.rint(pixels).astype(np.uint8))
        scale = (PANEL - 4) / max(picture.size)
        width, height = (max(1, round(extent * scale)) for extent in picture.size)
        sheet.paste(
            picture.resize((width, height), Image.Resampling.BOX), (left + 2, top + CAPTION)
        )
        ImageDraw.Draw(sheet).text((left + 4, top + 6), caption, fill="black")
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
    draw(panels(x)).save(arguments.output)
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
