"""Small random calls of the filters, for tests of what must not depend on how work is cut."""

import poolkit

_REDUCERS = ("max", "min", "sum", "mean", "var", "std", "count", "median", "rank", "mode")
_BORDERS = ("reflect", "mirror", "nearest", "wrap", "constant", "ignore")


def _placing(random, function, rank):
    axes = random.permutation(rank)[: random.integers(1, rank + 1)].tolist()
    windows = random.integers(1, random.choice([4, 8, 30 // rank]), len(axes)).tolist()
    if function is poolkit.rolling:
        center = bool(random.integers(2))
        return {"window": windows[0], "axis": axes[0] - rank, "center": center, "min_count": 1}
    if function is poolkit.block_reduce:
        return {"block": windows, "axes": axes, "edge": str(random.choice(["partial", "trim"]))}
    options = {
        "axes": axes,
        "border": random.choice(_BORDERS, len(axes)).tolist(),
        "origin": [int(random.integers(window)) - window // 2 for window in windows],
        "fill": 3,
    }
    if random.random() < 0.7:
        return options | {"window": windows}
    footprint = random.random(windows) < 0.6
    footprint.flat[random.integers(footprint.size)] = True
    return options | {"footprint": footprint, "dtype": "float64"}


def random_call(random):
    """A function, its input and its other arguments."""
    function = random.choice([poolkit.window_filter] * 2 + [poolkit.rolling, poolkit.block_reduce])
    rank = int(random.integers(1, 4))
    shape = random.integers(random.random() > 0.05, (60, 24, 10)[rank - 1], rank)
    x = random.integers(0, 9, shape).astype(random.choice(["uint8", "int32", "float32"]))
    options = {"reducer": str(random.choice(_REDUCERS)), **_placing(random, function, rank)}
    if options["reducer"] == "rank":
        options["rank"] = int(random.integers(-1, 1))
    if random.random() < 0.3:
        options["missing"] = 0
    return function, x, options
