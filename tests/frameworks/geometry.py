"""Seeded problems for the comparisons with other libraries."""

import numpy as np

SPATIAL = {1: "W", 2: "HW", 3: "DHW"}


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
