"""The workloads and their geometry, which the CPU and GPU benchmarks share.

It does not import poolkit, since the GPU benchmark runs where that is not installed.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DEFAULT_PATH = Path(__file__).with_name("workloads.txt")


def lines(path: Path, pattern: str) -> Iterator[tuple[str, str]]:
    """The name and problem of each line whose name matches."""
    for line in path.read_text().splitlines():
        if line and not line.startswith("#"):
            name, problem = line.split(maxsplit=1)
            if re.search(pattern, name):
                yield name, problem


def read(path: Path, pattern: str) -> Iterator[tuple[str, str, bool]]:
    """As `lines`, channels-first and channels-last."""
    for name, problem in lines(path, pattern):
        yield name, problem, False
        yield name, problem, True


def has_boxes(problem: str) -> bool:
    return problem.startswith(("roi_align", "crop"))


def float32_layers(pattern: str = "") -> Iterator[tuple[str, str, bool]]:
    """As `read`, for the default file's pools and rearrangements in float32."""
    for name, problem, channels_last in read(DEFAULT_PATH, pattern):
        if not has_boxes(problem) and "dtype" not in problem:
            yield name, problem, channels_last


def split(problem: str, channels_last: bool) -> tuple[str, dict[str, str]]:
    """The op and options of a channels-first problem, in that layout or channels-last."""
    op, *words = problem.split()
    options = dict(word.split("=") for word in words)
    if channels_last:
        batch, channels, *spatial = options["shape"].split(",")
        options["shape"] = ",".join([batch, *spatial, channels])
        options["layout"] = f"N{options['layout'][2:]}C"
    return op, options


def join(op: str, options: dict[str, str]) -> str:
    return " ".join([op, *(f"{key}={value}" for key, value in options.items())])


def spatial(shape: Sequence[int], channels_last: bool) -> list[int]:
    """The extents of the spatial axes."""
    return list(shape[1:-1] if channels_last else shape[2:])


def per_tensor_axis(values: list[int], other: int, channels_last: bool) -> list[int]:
    """The spatial axes' values, with `other` for the batch and the channels."""
    return [other, *values, other] if channels_last else [other, other, *values]


def xla_window(
    window: list[int], strides: list[int], padding: list[int], channels_last: bool
) -> tuple[list[int], list[int], list[tuple[int, int]]]:
    """A plain window as `lax.reduce_window` takes it."""
    return (
        per_tensor_axis(window, 1, channels_last),
        per_tensor_axis(strides, 1, channels_last),
        [(amount, amount) for amount in per_tensor_axis(padding, 0, channels_last)],
    )


def _window_for_bins(extent: int, count: int) -> tuple[int, int, int] | None:
    """The window, stride and padding that cover the same elements as adaptive bins, if any do."""
    bins = [(i * extent // count, -(-(i + 1) * extent // count)) for i in range(count)]
    window = max(end - start for start, end in bins)
    padding = window - bins[0][1]
    stride = bins[1][0] + padding if count > 1 else 1
    starts = range(-padding, extent + padding - window + 1, max(stride, 1))
    covered = [(max(start, 0), min(start + window, extent)) for start in starts]
    return (window, stride, padding) if stride > 0 and covered == bins else None


def plain_window(
    op: str, options: dict[str, str], input_extents: list[int], output_extents: list[int]
) -> tuple[list[int], list[int], list[int]]:
    """The window, strides and padding of the spatial axes, each written as one number for all.

    Few peers have adaptive pools, so one of those gets the plain window that equals it. Where none
    does, the lists are empty.
    """
    window = int(options.get("window", 1))
    axis = (window, int(options.get("strides", window)), int(options.get("padding", 0)))
    axes = [axis] * len(input_extents)
    if op.startswith("adaptive"):
        axes = [found for found in map(_window_for_bins, input_extents, output_extents) if found]
        if len(axes) != len(input_extents):
            return [], [], []
    windows, strides, padding = map(list, zip(*axes, strict=True))
    return windows, strides, padding


def permutation(
    op: str, options: dict[str, str], input_shape: Sequence[int], output_shape: Sequence[int]
) -> tuple[list[int], list[int]]:
    """A rearrangement as a shape to give x, and the order to transpose that into."""
    layout, block = options["layout"], int(options["block"])
    deep, flat = input_shape, output_shape
    if op == "space_to_depth":
        deep, flat = flat, deep
    extents = dict(zip(layout, deep, strict=True))
    extents |= {"C": flat[layout.index("C")], "h": block, "w": block}
    source = layout.replace("C", "hwC" if options.get("mode", "DCR") == "DCR" else "Chw")
    target = layout.replace("H", "Hh").replace("W", "Ww")
    if op == "space_to_depth":
        source, target = target, source
    return [extents[axis] for axis in source], [source.index(axis) for axis in target]


def _proposals(count: int, height: int, width: int) -> NDArray[Any]:
    """Normalized (y1, x1, y2, x2), anywhere in the image and in no order.

    The root of the area is 2% to 40% of the shorter side and the aspect ratio is 1/2 to 2, both
    log-uniform.
    """
    random = np.random.default_rng(count)
    side = min(height, width) * np.exp(random.uniform(np.log(0.02), np.log(0.4), (count, 1)))
    stretch = 2 ** random.uniform(-0.5, 0.5, (count, 1))
    size = side * np.hstack([stretch, 1 / stretch]) / (height, width)
    # Off the very edge, where libraries round differently.
    start = random.uniform(0.001, 0.999 - size)
    return np.hstack([start, start + size])


def boxes(op: str, options: dict[str, str], height: int, width: int) -> NDArray[Any]:
    """Boxes like a detector's proposals, in the op's own coordinates."""
    found = _proposals(int(options["other_shape"].split(",")[0]), height, width)
    if not op.startswith("crop"):
        scale = float(options.get("spatial_scale", 1))
        found = found[:, [1, 0, 3, 2]] * (width, height, width, height) / scale
    return np.ascontiguousarray(found, np.float32)
