"""Thresholds scores, crops the surviving boxes, convolves and pools them, and draws each frame.

One graph serves all frames, however many boxes survive in each. Some have none.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import poolkit

Array = NDArray[Any]

SIDE = 192
CROP = 34
THRESHOLD = 0.5
OBJECT_COUNTS = (2, 0, 3, 1, 0, 3)
# [rows, columns, filters]: horizontal and vertical gradients.
SOBEL = np.stack([np.outer([1, 2, 1], [-1, 0, 1]), np.outer([-1, 0, 1], [1, 2, 1])], axis=-1) / 4


class Frame(NamedTuple):
    image: Array
    boxes: Array
    """(y1, x1, y2, x2) from 0 to 1, for each candidate."""
    scores: Array


def make_frames() -> Iterator[Frame]:
    """Stands in for a camera and a detector, which proposes a box in each quarter of the image."""
    random = np.random.default_rng(0)
    rows, columns = np.mgrid[:SIDE, :SIDE] / (SIDE - 1)
    quarters = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])
    for count in OBJECT_COUNTS:
        image = random.uniform(0.1, 0.2, (SIDE, SIDE, 3))
        centres = quarters + random.uniform(-0.04, 0.04, (4, 2))
        radii = random.uniform(0.08, 0.15, (4, 1))
        scores = random.uniform(0.05, 0.4, 4)
        for index in random.permutation(4)[:count]:
            offsets = [rows - centres[index, 0], columns - centres[index, 1]]
            distances = np.linalg.norm(offsets, ord=(1, 2, 8)[random.integers(3)], axis=0)
            image[distances < radii[index]] = random.uniform(0.4, 1, 3)
            scores[index] = random.uniform(0.6, 1)
        boxes = np.hstack([centres - 1.35 * radii, centres + 1.35 * radii])
        yield Frame(*(array.astype(np.float32) for array in (image, boxes, scores)))


def convolve(crops: Array) -> Array:
    """[n, h, w, 3] to the strength of each filter in all colours, [n, h - 2, w - 2, 2]."""
    windows = np.lib.stride_tricks.sliding_window_view(crops, (3, 3), axis=(1, 2))
    strengths: Array = np.abs(np.einsum("nhwcij,ijf->nhwf", windows, SOBEL)) / 3
    return strengths.astype(np.float32)


def build_graph() -> poolkit.Graph:
    g = poolkit.Graph()
    image = g.placeholder("float32", [None, None, 3], name="image")
    boxes = g.placeholder("float32", [None, 4], name="boxes")
    scores = g.placeholder("float32", [None], name="scores")

    kept = poolkit.where(poolkit.greater(scores, THRESHOLD))[:, 0]
    crops = poolkit.crop_and_resize(image[None], boxes[kept], 0, CROP, layout="NHWC")
    edges = g.user_node(
        convolve, [crops], shape=lambda s: (s[0], s[1] - 2, s[2] - 2, 2), name="convolution"
    )
    g.add_output(kept, "kept")
    g.add_output(crops, "crops")
    g.add_output(poolkit.max_pool(edges, 2, layout="NHWC"), "pooled")
    return g


def picture_of(colours: Array, side: int) -> Image.Image:
    pixels = np.rint(np.clip(colours, 0, 1) * 255).astype(np.uint8)
    return Image.fromarray(pixels).resize((side, side), Image.Resampling.NEAREST)


def draw_frame(caption: str, frame: Frame, kept: Array, crops: Array, pooled: Array) -> Image.Image:
    """The frame with its candidates, above each survivor's crop and pooled edges."""
    top, tile = 20, SIDE // max(OBJECT_COUNTS)
    column = Image.new("RGB", (SIDE, top + SIDE + 2 * tile + 4), "white")
    column.paste(picture_of(frame.image, SIDE), (0, top))
    pen = ImageDraw.Draw(column)
    pen.text((2, 4), caption, fill="black")
    for index, (y1, x1, y2, x2) in enumerate(frame.boxes * (SIDE - 1)):
        colour = "lime" if index in kept else "gray"
        pen.rectangle((x1, top + y1, x2, top + y2), outline=colour)
        pen.text((x1 + 2, top + y1), f"{frame.scores[index]:.2f}", fill=colour)
    for slot, (crop, edges) in enumerate(zip(crops, pooled, strict=True)):
        column.paste(picture_of(crop, tile - 2), (slot * tile, top + SIDE + 4))
        colours = 2 * edges[..., [0, 1, 1]]
        column.paste(picture_of(colours, tile - 2), (slot * tile, top + SIDE + 4 + tile))
    return column


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or such as cuda:1")
    parser.add_argument("--output", type=Path, default=Path("detection.png"))
    arguments = parser.parse_args()

    columns = []
    with poolkit.Session(build_graph(), device=arguments.device) as session:
        for number, frame in enumerate(make_frames()):
            kept, crops, pooled = session.run(["kept", "crops", "pooled"], frame._asdict())
            caption = f"frame {number}: pooled {list(pooled.shape)}"
            print(caption)
            columns.append(draw_frame(caption, frame, kept, crops, pooled))

    sheet = Image.new("RGB", (len(columns) * (SIDE + 6), columns[0].height), "white")
    for number, column in enumerate(columns):
        sheet.paste(column, (number * (SIDE + 6) + 3, 0))
    sheet.save(arguments.output)
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    try:
        main()
    except (poolkit.PoolkitError, OSError) as error:
        raise SystemExit(f"detection: {error}") from None
