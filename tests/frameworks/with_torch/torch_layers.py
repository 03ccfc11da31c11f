"""Calls of PyTorch's own pools and shuffles, fixed and random."""

import functools

import pytest
import torch.nn.functional as F

POOLS = ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"]
SHUFFLES = {"depth_to_space": F.pixel_shuffle, "space_to_depth": F.pixel_unshuffle}
GRADIENTS = {op: f"{op}_grad" for op in POOLS} | dict(
    zip(SHUFFLES, reversed(SHUFFLES), strict=True)
)
# poolkit's op, the function, and the shape of its input.
LAYERS = {
    "max1": ("max_pool", lambda x: F.max_pool1d(x, 3, 2, 1), (2, 2, 7)),
    "max2": ("max_pool", lambda x: F.max_pool2d(x, 3, 2, 1), (2, 2, 5, 4)),
    "max3": ("max_pool", lambda x: F.max_pool3d(x, 2, 1), (1, 2, 3, 3, 3)),
    "avg1": ("avg_pool", lambda x: F.avg_pool1d(x, 3, 2, 1), (2, 2, 7)),
    "avg2": ("avg_pool", lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), (2, 2, 5, 4)),
    "avg3": ("avg_pool", lambda x: F.avg_pool3d(x, 2, 1), (1, 2, 3, 3, 3)),
    "adaptive-max1": ("adaptive_max_pool", lambda x: F.adaptive_max_pool1d(x, 3), (2, 2, 7)),
    "adaptive-max2": ("adaptive_max_pool", lambda x: F.adaptive_max_pool2d(x, 3), (1, 2, 5, 4)),
    "adaptive-max3": ("adaptive_max_pool", lambda x: F.adaptive_max_pool3d(x, 2), (1, 2, 3, 3, 3)),
    "adaptive-avg1": ("adaptive_avg_pool", lambda x: F.adaptive_avg_pool1d(x, 3), (2, 2, 7)),
    "adaptive-avg2": ("adaptive_avg_pool", lambda x: F.adaptive_avg_pool2d(x, 3), (1, 2, 5, 4)),
    "adaptive-avg3": ("adaptive_avg_pool", lambda x: F.adaptive_avg_pool3d(x, 2), (1, 2, 3, 3, 3)),
    "shuffle": ("depth_to_space", lambda x: F.pixel_shuffle(x, 2), (1, 4, 2, 3)),
    "unshuffle": ("space_to_depth", lambda x: F.pixel_unshuffle(x, 2), (1, 2, 2, 4)),
}
# Stock turns these into `mean`, and they stay with it.
MEANS = {
    "global1": (None, lambda x: F.adaptive_avg_pool1d(x, 1), (2, 2, 7)),
    "global2": (None, lambda x: F.adaptive_avg_pool2d(x, 1), (2, 2, 5, 4)),
    "global3": (None, lambda x: F.adaptive_avg_pool3d(x, 1), (1, 2, 3, 3, 3)),
}
each_layer = pytest.mark.parametrize(("op", "layer", "shape"), LAYERS.values(), ids=LAYERS)


def random_pool(op, random):
    """A function, and the shape of an input that it takes."""
    rank = int(random.integers(1, 4))
    extents = random.integers(1, (40, 20, 8)[rank - 1], rank)
    options = {"return_indices": bool(random.integers(2))} if "max" in op else {}
    if op.startswith("adaptive"):
        options["output_size"] = random.integers(1, random.choice([2, 9, 9]), rank).tolist()
    else:
        window, dilation = random.integers(1, 5, rank), random.integers(1, 3, rank)
        if op == "max_pool":
            options["dilation"] = dilation.tolist()
        else:
            options["count_include_pad"] = bool(random.integers(2))
            options |= {"divisor_override": random.choice([None, None, 3, -2])} if rank > 1 else {}
        extents += (window - 1) * dilation
        options |= {
            "kernel_size": window.tolist(),
            "stride": random.integers(1, 4, rank).tolist(),
            "padding": random.integers(0, window // 2 + 1).tolist(),
            "ceil_mode": bool(random.integers(2)),
        }
    shape = (random.choice([0, 1, 1, 2, 2, 3]), random.choice([1, 3, 8, 20]), *extents)
    is_batch = rank == 3 or random.random() < 0.8
    return functools.partial(getattr(F, f"{op}{rank}d"), **options), shape[not is_batch :]


def random_shuffle(op, random):
    block = int(random.integers(1, 5))
    growth = (block**2, 1, 1) if op == "depth_to_space" else (1, block, block)
    shape = (
        *random.integers(1, 3, random.choice([0, 1, 1, 1])),
        *random.integers(1, 7, 3) * growth,
    )
    return lambda x: SHUFFLES[op](x, block), shape


def outcome(function, *arguments):
    """The result, or the error's class and message."""
    try:
        return function(*arguments)
    except Exception as error:
        return [type(error), str(error)]
