"""poolkit.xarray against stock xarray."""

import functools
import importlib.util

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.core import duck_array_ops

import both_ways
import poolkit.xarray
from both_ways import pick

REDUCERS = ("max", "min", "sum", "mean", "var", "std", "median", "count")
DTYPES = "?bBhHiIqQffffdddd"
DIMS = ("time", "y", "x")


@pytest.fixture(autouse=True)
def _plain_back_ends():
    options = xr.set_options(use_numbagg=False, use_bottleneck=False)
    with options, dask.config.set(scheduler="synchronous"):
        yield


def sample(random, dtype="d", shape=(7, 6, 5)):
    dtype = np.dtype(dtype)
    x = random.uniform(-100 if dtype.kind in "if" else 0, 100, shape)
    x = np.where(random.random(shape) < 0.25, np.nan if dtype.kind == "f" else 0, x).astype(dtype)
    coords = {
        "time": pd.date_range("2000-01-01", periods=shape[0]),
        "y": ("y", random.random(shape[1]), {"units": "m"}),
        "height": (("y", "x"), random.random(shape[1:]), {"units": "km"}),
        "run": 3,
    }
    array = xr.DataArray(x, coords, DIMS, "heat", {"units": "K"})
    array.encoding = {"dtype": "int16"}
    return array


def random_object(random, may_be_lazy):
    array = sample(random, pick(random, *DTYPES))
    array = pick(random, array, array, array.T, array.drop_vars(list(array.coords)))
    if may_be_lazy and random.random() < 0.15:
        array = array.chunk({pick(random, *DIMS): int(random.integers(2, 5))})
    if random.random() < 0.15:
        return xr.Dataset({"a": array, "b": array.variable.isel(x=0)}, attrs={"title": "t"})
    return array


def random_options(random, reducer):
    options = pick(random, {}, {}, {"keep_attrs": False})
    if reducer != "count":
        options |= pick(random, {}, {}, {"skipna": False}, {"skipna": True})
    if reducer in ("std", "var"):
        options |= pick(random, {}, {"ddof": 1})
    return options


def random_sizes(random):
    return {
        str(dim): int(random.integers(1, 6))
        for dim in random.permutation(DIMS)[: pick(random, 1, 1, 2, 3)]
    }


def check(make, reducer, **options):
    """Gives the ops that ran."""

    def call():
        windows = make()
        method = getattr(windows, reducer)
        if hasattr(windows, "boundary") and not hasattr(method, "__wrapped__"):
            # In some releases, stock's coarsen loses its way with any option.
            method = functools.partial(windows.reduce, getattr(duck_array_ops, reducer))
        result = method(**options)
        return result, result.compute()

    outcomes = both_ways.run(poolkit.xarray, call)
    if both_ways.fail_alike(outcomes):
        return set()
    for stock, ours in zip(outcomes.stock, outcomes.ours, strict=True):
        assert described(ours) == described(stock)
    stock, ours = outcomes.stock[1], outcomes.ours[1]
    if reducer in ("sum", "mean", "var", "std"):
        xr.testing.assert_allclose(ours, stock, rtol=1e-5, atol=1e-4)
        xr.testing.assert_identical(ours.isnull(), stock.isnull())
    else:
        xr.testing.assert_identical(ours, stock)
    return outcomes.ops


def described(result):
    if isinstance(result, xr.Dataset):
        return result.attrs, [described(array) for array in result.data_vars.values()]
    return {
        **{name: getattr(result, name) for name in ("name", "sizes", "dtype", "attrs", "encoding")},
        "is lazy": result.chunks is not None,
        "coords": {name: (c.values.tobytes(), c.attrs) for name, c in result.coords.items()},
    }


def rolling_call(random, data, reducer):
    sizes = random_sizes(random)
    min_periods = pick(random, None, 1, 2)
    center = pick(random, False, True, {dim: pick(random, False, True) for dim in sizes})
    return lambda: data.rolling(sizes, min_periods, center), random_options(random, reducer)


def coarsen_call(random, data, reducer):
    sizes, options = random_sizes(random), random_options(random, reducer)
    boundary = pick(random, "exact", *["trim", "pad"] * 4)
    side = pick(random, "left", "right")
    if reducer == "sum":
        options |= pick(random, {}, {"min_count": 2})
    # Stock passes these on to the mean of the coordinates, which refuses them.
    if options.keys() & {"ddof", "min_count"}:
        data = data.drop_vars(list(data.coords))
    return lambda: data.coarsen(sizes, boundary, side), options


@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("make", [rolling_call, coarsen_call])
def test_random_calls_give_what_stock_gives(make, reducer):
    served = []
    for seed in both_ways.cases(12):
        random = np.random.default_rng([seed, REDUCERS.index(reducer)])
        # If Dask finds numbagg, it compiles a median for minutes.
        data = random_object(random, may_be_lazy=reducer != "median")
        windows, options = make(random, data, reducer)
        print(seed, data, options, sep="\n")
        served.append(bool(check(windows, reducer, **options)))
    assert np.mean(served) >= 0.5


@pytest.mark.parametrize("package", ["numbagg", "bottleneck"])
@pytest.mark.parametrize("dtype", "hf")
def test_results_follow_the_back_end_that_stock_would_use(package, dtype):
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"needs {package}")
    array = sample(np.random.default_rng(0), dtype)
    with xr.set_options(**{f"use_{package}": True}):
        for center in (False, True):
            windows = array.rolling(time=3, min_periods=2, center=center)
            check(lambda windows=windows: windows, "mean")
            check(lambda windows=windows: windows, "std", ddof=1, skipna=False)


@pytest.mark.parametrize("chunks", [None, 4])
def test_stats_names_the_ops(chunks):
    array = sample(np.random.default_rng(0))
    array = array.chunk(chunks) if chunks else array
    assert check(lambda: array.rolling(time=3), "min") == {"rolling"}
    assert check(lambda: array.rolling(y=3, x=2), "mean") == {"window_filter"}
    assert check(lambda: array.coarsen(y=2), "max") == {"block_reduce"}


def test_medians_do_not_depend_on_chunks():
    def medians(array):
        return array.rolling(time=4).median().coarsen(y=3, x=2, boundary="pad").median()

    array = sample(np.random.default_rng(0), "f")
    with both_ways.enabled(poolkit.xarray):
        ours = medians(array.copy(data=array.chunk(2).data)).compute()
    xr.testing.assert_identical(ours, medians(array))
    assert ours.dtype == np.float32


def test_dask_arrays_stay_lazy():
    array = sample(np.random.default_rng(0)).chunk(4)
    with both_ways.enabled(poolkit.xarray), dask.config.set(scheduler=pytest.fail):
        assert dask.is_dask_collection(array.rolling(time=3).mean().coarsen(y=2).max())


@pytest.mark.parametrize("dtype", ["e", "D", "O", ">d"])
def test_other_types_stay_with_stock(dtype):
    array = sample(np.random.default_rng(0)).fillna(1).astype(dtype)
    assert check(lambda: array.coarsen(y=2), "sum") == set()


@pytest.mark.parametrize("chunks", [None, 2])
def test_a_sum_of_integers_wraps_around_as_in_stock(chunks):
    array = xr.DataArray(np.full(4, 2**62 + 1), dims="x")
    array = array.chunk(chunks) if chunks else array
    ours = both_ways.run(poolkit.xarray, lambda: array.coarsen(x=2).sum().compute()).ours
    assert ours.values.tolist() == [2 - 2**63] * 2


@pytest.mark.parametrize(
    "call",
    [
        lambda array: array.rolling(x=2.5).max(),
        lambda array: array.rolling(x=2).max(ddof=1),
        lambda array: array.rolling(x=2).std(ddof="1"),
        lambda array: array.coarsen(x=2).mean(),
        lambda array: array.coarsen(x=0).mean(),
        lambda array: array.coarsen(y=2, boundary="wrap").mean(),
        lambda array: array.coarsen(y=2).count(skipna=True),
        lambda array: array.coarsen(y=2).max(axis=0),
    ],
)
def test_an_invalid_call_raises_the_error_of_stock(call):
    array = sample(np.random.default_rng(0))
    assert both_ways.fail_alike(both_ways.run(poolkit.xarray, lambda: call(array)))


def test_a_variance_is_accurate_under_a_large_offset():
    noise = np.random.default_rng(0).integers(-8, 8, 200) / 4
    array = xr.DataArray(noise + 1e9, dims="x")
    ours = both_ways.run(poolkit.xarray, lambda: array.rolling(x=9).var()).ours
    expected = np.lib.stride_tricks.sliding_window_view(noise, 9).var(axis=1)
    np.testing.assert_allclose(ours[8:], expected, rtol=1e-12)
