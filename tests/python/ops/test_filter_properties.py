"""Seeded random filters against SciPy, pandas and NumPy."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import poolkit

ROUNDS = 80
DTYPES = ["uint8", "int8", "uint16", "int16", "int32", "uint32", "float32", "float64"]
BORDERS = ["reflect", "mirror", "nearest", "wrap", "constant"]
REDUCERS = ["max", "min", "sum", "mean", "var", "std", "count", "median", "rank", "mode"]


def random_array(random, shape, dtype):
    """Of few or many distinct values, in any memory order."""
    top = random.choice([4, 127])
    x = random.uniform(0 if np.dtype(dtype).kind == "u" else -top, top, shape).astype(dtype)
    return x.round() if top == 4 else np.asfortranarray(x) if random.random() < 0.3 else x


def random_filter(random, dtype):
    """An array, and options that SciPy and poolkit name alike."""
    rank = random.integers(1, 4)
    x = random_array(random, random.integers(5, [0, 200, 45, 12][rank], rank), dtype)
    axes = tuple(np.sort(random.permutation(rank)[: random.integers(1, rank + 1)]).tolist())
    # SciPy's reflections go wrong where a window is several times as long as its axis.
    window = [int(random.integers(1, min(x.shape[axis], 19) + 1)) for axis in axes]
    origin = [int(random.integers(-(w // 2), (w + 1) // 2)) for w in window]
    return x, window, {"axes": axes, "origin": origin if random.random() < 0.5 else 0}


def random_footprint(random, window):
    footprint = random.random(window) < 0.6
    footprint.flat[random.integers(footprint.size)] = True
    return footprint


@pytest.mark.parametrize("reducer", ["max", "min", "rank", "median"])
@pytest.mark.parametrize("shaped", [False, True], ids=["box", "footprint"])
def test_order_statistics_are_scipys(reducer, shaped):
    random = np.random.default_rng([REDUCERS.index(reducer), shaped])
    for _ in range(ROUNDS):
        x, window, options = random_filter(random, random.choice(DTYPES))
        footprint = random_footprint(random, window) if shaped else np.ones(window, bool)
        border, count = random.choice(BORDERS), int(footprint.sum())
        rank = int(random.integers(-count, count)) if reducer == "rank" else None
        result = poolkit.window_filter(
            x, reducer, footprint=footprint, border=border, fill=3, rank=rank, **options
        )

        # SciPy's path for one axis ignores the holes of a footprint, so it gets one more.
        options = {"footprint": footprint, "mode": border, "cval": 3, **options}
        ranks = {"max": [-1], "min": [0], "rank": [rank], "median": [count // 2, -1 - count // 2]}
        origins = np.zeros(x.ndim + 1, int)
        axes = list(options.pop("axes"))
        origins[axes] = options.pop("origin")
        options["footprint"] = np.expand_dims(footprint, [*set(range(x.ndim + 1)) - set(axes)])
        expected = [
            ndimage.rank_filter(x[..., None], k, origin=origins.tolist(), **options)[..., 0]
            for k in ranks[reducer]
        ]
        assert_array_equal(
            result, np.mean(expected, 0) if reducer == "median" else expected[0], strict=True
        )


def test_boxes_with_a_border_for_each_axis_are_scipys():
    random = np.random.default_rng(1)
    for _ in range(ROUNDS):
        x, window, options = random_filter(random, random.choice(DTYPES))
        borders = random.choice(BORDERS, len(window)).tolist()
        ours = {"border": borders, "fill": 3, **options}
        theirs = {"mode": borders, "cval": 3, **options}
        assert_array_equal(
            poolkit.window_filter(x, "max", window, **ours),
            ndimage.maximum_filter(x, window, **theirs),
            strict=True,
        )
        assert_allclose(
            poolkit.window_filter(x, "mean", window, **ours),
            ndimage.uniform_filter(x, window, np.float64, **theirs),
            atol=1e-3 if x.dtype == np.float32 else 1e-10,
        )


@pytest.mark.parametrize("reducer", ["max", "min", "sum", "mean", "var", "std", "median", "count"])
def test_rolling_is_pandas(reducer):
    random = np.random.default_rng(REDUCERS.index(reducer))
    for _ in range(ROUNDS):
        x = random_array(random, (random.integers(1, 150), random.integers(1, 20)), "float64")
        x[random.random(x.shape) < random.choice([0, 0.05, 0.6])] = np.nan
        window = int(random.choice([1, 2, 3, 4, 7, 30, 200]))
        center = random.random() < 0.5
        min_count = random.choice([None, 0, 1, (window + 1) // 2])
        options = {"ddof": random.integers(2)} if reducer in ("var", "std") else {}
        # pandas also withholds the count of a window that the series' end cuts short.
        periods = 0 if reducer == "count" else min_count
        expected = getattr(pd.DataFrame(x).rolling(window, periods, center), reducer)(**options)
        options |= {"center": center, "missing": np.nan, "min_count": min_count}
        # The running sums of pandas leave an error, which a square root magnifies.
        tolerance = 1e-4 if reducer == "std" else 1e-8
        for result in (
            poolkit.rolling(x, reducer, window, axis=0, **options),
            poolkit.rolling(x.T.copy(), reducer, window, **options).T,
        ):
            assert_allclose(result, expected, atol=tolerance)


def lowest_mode(values):
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[counts.argmax()] if len(distinct) else np.nan


def by_numpy(windows, reducer, min_count):
    """Over the last axis, in which NaN is a missing value. The rank is -2."""
    count = (~np.isnan(windows)).sum(-1)
    if reducer == "count":
        return count
    if reducer == "mode":
        result = np.apply_along_axis(lowest_mode, -1, windows)
    elif reducer == "rank":
        result = np.where(count > 1, -np.sort(-windows)[..., 1], np.nan)
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # For windows with no valid element.
            result = getattr(np, f"nan{reducer}")(windows, axis=-1)
    return np.where(count >= min_count, result, np.nan)


def assert_skips_as_numpy(function, x, holes, expected, **options):
    """Whether the holes are NaN, a sentinel or masked."""
    options["rank"] = -2 if options["reducer"] == "rank" else None
    result = function(np.where(holes, np.nan, x), missing=np.nan, **options)
    assert_allclose(result, expected, rtol=1e-12, atol=1e-12)
    result = function(np.where(holes, -9999, x), missing=-9999, **options)
    assert_allclose(result, np.nan_to_num(expected, nan=-9999), rtol=1e-12, atol=1e-12)
    result = function(np.ma.array(x, mask=holes), **options)
    assert_array_equal(result.mask, np.isnan(expected))
    assert_allclose(result.compressed(), expected[~result.mask], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_ignored_borders_and_missing_values_are_numpys(reducer):
    random = np.random.default_rng(REDUCERS.index(reducer))
    for _ in range(ROUNDS // 8):
        x = random_array(random, random.integers(1, 20, 2), "float64")
        holes = random.random(x.shape) < random.choice([0.1, 0.7])
        footprint = random_footprint(random, random.integers(2, 7, 2))
        footprint[len(footprint) // 2] = True
        margins = [(w // 2, (w - 1) // 2) for w in footprint.shape]
        padded = np.pad(np.where(holes, np.nan, x), margins, constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, footprint.shape)[..., footprint]
        options = {"reducer": reducer, "min_count": random.integers(1, 3)}
        expected = by_numpy(windows, **options)
        options |= {"footprint": footprint, "border": "ignore"}
        assert_skips_as_numpy(poolkit.window_filter, x, holes, expected, **options)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_blocks_are_numpys(reducer):
    random = np.random.default_rng(REDUCERS.index(reducer))
    for _ in range(ROUNDS // 4):
        block = random.choice([2, 3, 4, 8], 3)
        # A partial block may lack the rank, and then gives NaN.
        dtype = "float64" if reducer == "rank" else "int32"
        x = random_array(random, random.integers(block, 3 * block + 1), dtype)
        holes = random.random(x.shape) < random.choice([0, 0.1, 0.9])
        rests = [(0, rest) for rest in -np.array(x.shape) % block]
        padded = np.pad(np.where(holes, np.nan, x), rests, constant_values=np.nan)
        counts = padded.shape // block
        blocks = padded.reshape(np.stack([counts, block], 1).ravel()).transpose(0, 2, 4, 1, 3, 5)
        options = {"reducer": reducer, "min_count": random.integers(1, 4)}
        expected = by_numpy(blocks.reshape(*counts, -1), **options)
        options |= {"block": block, "edge": random.choice(["partial", "trim"])}
        if options["edge"] == "trim":
            expected = expected[tuple(map(slice, x.shape // block))]
        assert_skips_as_numpy(poolkit.block_reduce, x, holes, expected, **options)
