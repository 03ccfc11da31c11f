"""Seeded problems for the comparisons with other libraries."""

import os

import numpy as np

SPATIAL = {1: "W", 2: "HW", 3: "DHW"}


def seeds(count):
    """About `count` of them, times POOLKIT_TEST_SCALE."""
    return range(max(round(count * float(os.environ.get("POOLKIT_TEST_SCALE", "1"))), 1))


def pooling(seed, dilated=True):
    """A channels-first input, and options that PyTorch, ONNX and XLA can all express."""
    random = np.random.default_rng(seed)
    rank = int(random.integers(1, 4))
    window = random.integers(1, 6, rank)
    dilation = random.integers(1, 3 if dilated else 2, rank)
    extents = (window - 1) * dilation + random.integers(dilation, (40, 20, 8)[rank - 1]) + 1
    x = random.standard_normal(
        (random.integers(1, 3), random.choice([1, 3, 20]), *extents), np.float32
    )
    return x, {
        "layout": "NC" + SPATIAL[rank],
        "window": window.tolist(),
        "strides": random.integers(1, 5, rank).tolist(),
        "padding": random.integers(0, window // 2 + 1).tolist(),
        "dilation": dilation.tolist(),
    }


def like(array, seed):
    return np.random.default_rng(seed).standard_normal(array.shape, np.float32)


def values(random, shape, dtype):
    """Over the whole range of an integer type. Floats are small and whole, so sums are exact."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < random.choice([0.1, 0.9]))
    return np.asarray(random.integers(-9, 10, shape)).astype(dtype)


def images(random):
    """Channels-first, with channel counts on both sides of a vector's width."""
    shape = (random.integers(1, 4), random.choice([1, 3, 8, 21]), *random.integers(1, 24, 2))
    return random.standard_normal(shape, np.float32)


def boxes(random, batch, mirrored=True):
    """Two corners each, in units of the image, and the boxes' images.

    Among them are flipped boxes, boxes without area, and boxes partly or wholly outside. Without
    `mirrored`, none is flipped on one axis alone.
    """
    corners = random.uniform(-0.3, 1.3, (random.integers(8, 20), 2, 2))
    corners[:4] = np.sort(random.uniform(0, 1, (4, 2, 2)), axis=1)
    corners[4, 1] = corners[4, 0]
    corners[5, 1, 0] = corners[5, 0, 0]
    corners[6] += 3
    corners[7] = corners[0, ::-1]
    if not mirrored:
        corners = corners[np.diff(corners, axis=1).prod(axis=(1, 2)) >= 0]
    return corners.reshape(-1, 4).astype(np.float32), random.integers(0, batch, len(corners))


def arranged(array, source, target):
    """A dense copy of an array of one layout, in another."""
    return np.ascontiguousarray(np.einsum(f"{source}->{target}", np.asarray(array)))
