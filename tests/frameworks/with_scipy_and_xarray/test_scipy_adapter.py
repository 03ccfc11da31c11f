"""poolkit.scipy against stock SciPy, and through the libraries that stand on it."""

import subprocess
import sys

import dask.array
import dask_image.ndfilters
import dask_image.ndmorph
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.ndimage import maximum_filter1d, median_filter
from skimage import feature, filters, metrics, morphology

import both_ways
import host_suites
import poolkit.scipy
from both_ways import pick

DTYPES = "?bBhHiIqQfd"
MODES = ("reflect", "mirror", "nearest", "wrap", "constant")
GRID_MODES = ("grid-mirror", "grid-wrap", "grid-constant")
GREY = (
    *("minimum_filter", "maximum_filter", "grey_erosion", "grey_dilation", "grey_opening"),
    *("grey_closing", "white_tophat", "black_tophat", "morphological_gradient"),
)
PICTURE = np.random.default_rng(0).integers(0, 4096, (96, 80), np.uint16)
LARGE = np.tile(PICTURE, (4, 4))


@pytest.fixture
def _at_any_size(monkeypatch):
    host_suites.serve_small_arrays_too(monkeypatch.setattr)


def run(call):
    return both_ways.run(poolkit.scipy, call)


def check(call, *, sums=False, context=""):
    """Gives whether poolkit had a part in it."""
    outcomes = stock, ours, ops = run(call)
    if both_ways.fail_alike(outcomes):
        return False
    assert (ours.dtype, ours.shape, ours.strides) == (stock.dtype, stock.shape, stock.strides)
    if sums and stock.dtype.kind == "f":
        assert_allclose(ours, stock, rtol=1e-6, atol=1e-4, err_msg=context)
    else:
        assert_array_equal(ours, stock, err_msg=context)
    return bool(ops)


def random_array(random, min_rank):
    shape = random.integers(2, 8, random.integers(min_rank, 4))
    dtype = np.dtype(pick(random, *DTYPES))
    x = random.uniform(-100 if dtype.kind in "if" else 0, 100, shape)
    x = np.where(random.random(shape) < 0.3, 0, x).astype(dtype)
    return pick(random, x, x, x.T, x[::-1], x.astype(dtype.newbyteorder()))


def random_windows(random, x):
    """Keywords for `axes` and `origin`, and a footprint for them."""
    axes = [int(axis) for axis in random.permutation(x.ndim)[: random.integers(1, x.ndim + 1)]]
    keywords = pick(random, {}, {"axes": axes}, {"axes": [axis - x.ndim for axis in axes]})
    shape = random.integers(1, 6, len(axes) if keywords else x.ndim)
    origins = [int(random.integers(-(size // 2), (size + 1) // 2)) for size in shape]
    keywords["origin"] = pick(random, 0, origins, origins, origins, origins[0])
    return keywords, random.random(shape) < pick(random, 0.6, 0.6, 1)


def random_borders(random, count, *cvals):
    modes = [pick(random, *MODES) for _ in range(count)]
    return {
        "mode": pick(random, *MODES, *MODES, *GRID_MODES, modes, modes, modes),
        "cval": pick(random, 0.0, 0.0, 1, 7, 7, -3, 0.1, 300, *cvals),
    }


def with_random_output(random, function, x, *arguments, **keywords):
    kind, dtype = pick(random, "none", "none", "dtype", "array", "input"), pick(random, *DTYPES)

    def call():
        source = x.copy("K") if kind == "input" else x
        outputs = {"dtype": np.dtype(dtype), "array": np.ones(x.shape[::-1], dtype).T}
        output = (outputs | {"input": source}).get(kind)
        result = function(source, *arguments, output=output, **keywords)
        assert kind not in ("array", "input") or result is output
        return result

    return (
        call,
        f"{function.__name__} {x.dtype} {x.tolist()} {arguments} {keywords} output {kind} {dtype}",
    )


def grey_call(random, x):
    keywords, footprint = random_windows(random, x)
    keywords |= random_borders(random, footprint.ndim, np.inf, -np.inf)
    name = pick(random, *GREY)
    windows = [{"size": footprint.shape}, {"footprint": footprint}, {"size": 3}]
    # An empty footprint with a structure crashes stock.
    if "filter" not in name and footprint.any():
        windows.append({"footprint": footprint, "structure": np.zeros(footprint.shape)})
    return getattr(ndimage, name), (), keywords | pick(random, *windows)


def rank_call(random, x):
    keywords, footprint = random_windows(random, x)
    keywords |= random_borders(random, footprint.ndim)
    keywords |= pick(random, {"footprint": footprint}, {"size": footprint.shape})
    function, *arguments = pick(
        random,
        (ndimage.median_filter,),
        (ndimage.rank_filter, random.integers(-4, 4)),
        (ndimage.percentile_filter, pick(random, 100, -100, *random.uniform(-100, 100, 8))),
    )
    return function, arguments, keywords


def line_call(random, x):
    size = int(random.integers(1, 6))
    keywords = {"axis": random.integers(-x.ndim, x.ndim), "origin": random.integers(-1, 2)}
    name = pick(random, "minimum", "maximum", "uniform")
    return getattr(ndimage, f"{name}_filter1d"), (size,), keywords | random_borders(random, 1)


def uniform_call(random, x):
    keywords, footprint = random_windows(random, x)
    return ndimage.uniform_filter, (footprint.shape,), keywords | random_borders(random, x.ndim)


def binary_call(random, x):
    """Stock leaves its arrays if an origin is out of range, and sometimes without brute force."""
    keywords, structure = random_windows(random, x)
    if "axes" in keywords:
        keywords["axes"] = sorted(axis % x.ndim for axis in keywords["axes"])
    if isinstance(keywords["origin"], list):
        keywords["structure"] = pick(random, structure, structure.astype(np.uint8))
    else:
        keywords["origin"] = random.integers(-1, 2)
    keywords |= {
        "iterations": pick(random, 1, 1, 2, 3),
        "mask": pick(random, None, None, random.random(x.shape) < 0.7),
        "border_value": pick(random, 0, 1),
        "brute_force": True,
    }
    name = pick(random, "erosion", "dilation", "opening", "closing")
    return getattr(ndimage, f"binary_{name}"), (), keywords


@pytest.mark.usefixtures("_at_any_size")
@pytest.mark.parametrize("make", [grey_call, rank_call, line_call, uniform_call, binary_call])
def test_random_calls_give_what_stock_gives(make):
    served = []
    for seed in both_ways.cases(300):
        random = np.random.default_rng(seed)
        x = random_array(random, 2 if make is rank_call else 1)
        function, arguments, keywords = make(random, x)
        call, context = with_random_output(random, function, x, *arguments, **keywords)
        served.append(check(call, sums="uniform" in function.__name__, context=context))
    assert np.mean(served) > 0.3


@pytest.mark.parametrize(
    "call",
    [
        lambda: median_filter(PICTURE, 4),
        lambda: median_filter(PICTURE[:3, :3].tolist(), 3),
        lambda: maximum_filter1d(LARGE, 9, axis=0),
        lambda: ndimage.uniform_filter(LARGE, 7),
        lambda: ndimage.uniform_filter(LARGE.astype(np.int16) - 2000, 7),
        lambda: ndimage.uniform_filter1d(65535 - (LARGE < 20).astype(np.uint16), 255),
        lambda: ndimage.uniform_filter1d(65535 - (LARGE < 20).astype(np.uint16), 300),
        lambda: ndimage.binary_closing(LARGE > 3000, iterations=3),
        lambda: ndimage.binary_dilation(LARGE > 4000, iterations=3, mask=LARGE > 999),
        lambda: ndimage.binary_hit_or_miss(PICTURE > 2000),
        lambda: ndimage.binary_erosion(PICTURE.astype(np.uint8).view(bool)).view(np.uint8),
        lambda: filters.median(PICTURE, morphology.disk(2)),
        lambda: morphology.white_tophat(PICTURE, morphology.disk(5)),
        lambda: morphology.erosion(PICTURE / 2, morphology.diamond(3), mode="ignore"),
        lambda: morphology.opening(PICTURE > 1000, morphology.disk(2)),
        lambda: feature.peak_local_max(PICTURE.astype(np.float32), min_distance=4),
        lambda: dask_image.ndfilters.median_filter(dask.array.from_array(PICTURE, 50), 5).compute(),
        lambda: dask_image.ndmorph.binary_opening(dask.array.from_array(PICTURE > 900)).compute(),
    ],
)
def test_ordinary_calls_are_served_even_through_names_imported_earlier(call):
    assert check(call)


def test_structural_similarity_is_served():
    stock, ours, ops = run(lambda: metrics.structural_similarity(LARGE, LARGE | 255))
    assert (ours, ops) == (pytest.approx(stock, rel=1e-12), {"window_filter"})


@pytest.mark.parametrize(
    "call",
    [
        lambda: median_filter(np.where(PICTURE < 99, np.nan, PICTURE), 3),
        lambda: ndimage.maximum_filter(np.where(PICTURE < 99, np.nan, PICTURE), 3),
        lambda: ndimage.maximum_filter(PICTURE / 2, 3, mode="constant", cval=np.nan),
        lambda: ndimage.maximum_filter(PICTURE.astype(np.int64) + 2**60, 3),
        lambda: ndimage.uniform_filter1d(LARGE / 3, 5, output=np.uint16),
        lambda: ndimage.minimum_filter(PICTURE, (1, 3), output=np.uint8),
        lambda: ndimage.grey_dilation(PICTURE, structure=np.ones((3, 3))),
        lambda: ndimage.binary_fill_holes(PICTURE > 1000),
        lambda: ndimage.binary_dilation(PICTURE > 4090, iterations=500),
        lambda: median_filter(PICTURE[0].astype(np.float16), 3),
        lambda: median_filter(np.zeros((0, 4)), 3),
        lambda: median_filter(PICTURE[:2, :3].reshape(2, *[1] * 7, 3), 2),
    ],
)
def test_what_would_differ_stays_with_stock(call):
    assert not check(call)


@pytest.mark.parametrize(
    "keywords",
    [
        {"size": None},
        {"size": (3, 3, 3)},
        {"size": "3"},
        {"size": (3, 3), "origin": 2},
        {"size": 3, "origin": (0, 0, 0)},
        {"size": 3, "origin": 0.5},
        {"size": 3, "mode": "ignore"},
        {"size": 3, "mode": ["wrap"]},
        {"size": 3, "cval": None},
        {"size": 3, "axes": (0, 0)},
        {"size": 3, "axes": 2},
        {"size": 3, "output": np.zeros(3)},
        {"size": 3, "output": np.float16},
        {"size": 3, "output": np.broadcast_to(np.uint16(0), LARGE.shape)},
        {"footprint": np.zeros((3, 3))},
        {"footprint": [1, 0, 1, 1]},
        {"footprint": np.eye(3), "mode": ["wrap", "wrap"]},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "function", [ndimage.maximum_filter, median_filter, ndimage.uniform_filter]
)
def test_an_invalid_call_raises_the_error_of_stock(function, keywords):
    assert both_ways.fail_alike(run(lambda: function(LARGE, **keywords)))


def test_an_integer_mean_is_cut_once_for_each_axis():
    x = np.tile(np.uint8([[1, 3], [0, 0]]), (96, 96))
    _, ours, ops = run(lambda: ndimage.uniform_filter(x, 2, mode="wrap"))
    assert (ours.max(), ops) == (0, {"window_filter"})


def test_a_rank_along_one_axis_respects_holes():
    x, footprint = np.array([5, 1, 9, 3, 7, 2, 8]), [1, 0, 1, 0, 1]
    assert run(lambda: ndimage.rank_filter(x, 1, footprint=footprint)).ours.tolist() == [
        *(5, 3, 7, 2, 8, 3, 7)
    ]


def test_a_rank_of_a_series_is_that_of_a_picture_with_one_row():
    """Stock's own code for a series fails with holes, long windows and other types of output."""
    for seed in both_ways.cases(100):
        random = np.random.default_rng(seed)
        x = random.uniform(-99, 99, random.integers(3, 12)).astype(pick(random, *"hqfd"))
        footprint = random.permutation(np.r_[[True] * 3, random.random(random.integers(8)) < 0.6])
        origin = int(random.integers(-1, 2))
        keywords = {"mode": pick(random, *MODES), "cval": 7, "output": pick(random, None, "i1")}
        row = ndimage.median_filter([x], footprint=[footprint], origin=(0, origin), **keywords)
        with both_ways.enabled(poolkit.scipy):
            ours = ndimage.median_filter(x, footprint=footprint, origin=origin, **keywords)
        assert_array_equal(ours, row[0], strict=True)


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e30])
def test_a_mean_is_touched_only_by_its_own_window(odd):
    x = np.ones(50_000)
    x[10] = odd
    ours = run(lambda: ndimage.uniform_filter1d(x, 3)).ours
    assert np.flatnonzero(ours != 1).tolist() == [9, 10, 11]


def test_scipy_loses_none_of_its_own_tests():
    command = [sys.executable, host_suites.__file__, "scipy"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
