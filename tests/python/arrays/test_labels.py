"""The filters take the names of xarray's and pandas's axes, and give their labels back."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import poolkit

X = np.random.default_rng(0).integers(0, 50, (9, 4, 5)).astype(float)
X[2, 1, 1] = np.nan
DAYS = pd.date_range("2024-01-01", periods=9, name="time")
RAIN = xr.DataArray(
    X,
    {"time": DAYS, "x": np.arange(5.0), "height": (("y", "x"), X[0])},
    ("time", "y", "x"),
    "rain",
    {"units": "mm"},
)
FRAME = pd.DataFrame(X[:, 1], DAYS, list("abcde")).astype({"a": int})


@pytest.mark.parametrize("center", [False, True])
def test_a_data_array_is_what_xarray_would_give(center):
    result = poolkit.rolling(RAIN, "max", 4, axis="time", center=center, missing=np.nan)
    with xr.set_options(use_bottleneck=False, use_numbagg=False):
        xr.testing.assert_identical(result, RAIN.rolling(time=4, center=center).max())


def test_names_and_numbers_may_be_mixed():
    expected = poolkit.window_filter(X, "mean", (3, 2), axes=(2, 0))
    result = poolkit.window_filter(RAIN, "mean", (3, 2), axes=("x", 0))
    xr.testing.assert_identical(result, RAIN.copy(data=expected))
    variable = poolkit.window_filter(RAIN.variable, "mean", (3, 2), axes=["x", "time"])
    xr.testing.assert_identical(variable, result.variable)


def test_the_inputs_packing_is_not_the_results():
    packed = RAIN.copy()
    packed.encoding = {"dtype": "int8"}
    assert poolkit.window_filter(packed, "sum", 3).encoding == {}
    assert packed.encoding == {"dtype": "int8"}


def test_a_lazy_data_array_stays_lazy():
    result = poolkit.window_filter(RAIN.chunk(time=2), "median", 3, axes="time")
    assert isinstance(result.data, da.Array)
    xr.testing.assert_identical(result, poolkit.window_filter(RAIN, "median", 3, axes=0))
    assert isinstance(poolkit.block_reduce(RAIN.chunk(time=2), "max", 3, axes="time"), da.Array)


def test_blocks_and_out_have_no_labels():
    blocks = poolkit.block_reduce(RAIN, "max", 2, axes=("y", "x"))
    assert type(blocks) is np.ndarray
    assert_array_equal(blocks, poolkit.block_reduce(X, "max", (1, 2, 2)))
    out = np.empty(FRAME.shape)
    assert poolkit.rolling(FRAME, "sum", 2, axis="index", out=out) is out
    assert_array_equal(out, poolkit.rolling(X[:, 1], "sum", 2, axis=0))


def test_a_dataset_is_filtered_variable_by_variable():
    data = xr.Dataset({"rain": RAIN, "turned": RAIN.T, "soil": ("y", list("abcd"))}, attrs={"a": 1})
    rain = poolkit.rolling(RAIN, "sum", 3, axis="time")
    expected = data.assign(rain=rain, turned=rain.T)
    xr.testing.assert_identical(poolkit.rolling(data, "sum", 3, axis="time"), expected)
    for call, message in [
        (lambda: poolkit.rolling(data, "sum", 3), "axis must name dimensions of the Dataset"),
        (lambda: poolkit.rolling(data, "sum", 3, axis="t"), "but names 't'"),
        (lambda: poolkit.window_filter(data, "max", 3, axes=("y", "x")), "variable 'soil'"),
        (lambda: poolkit.block_reduce(data, "max", 3, axes="x"), "Pass a variable"),
    ]:
        with pytest.raises(poolkit.InvalidArgumentError, match=message):
            call()


@pytest.mark.parametrize("axis", [0, "index", "time"])
def test_pandas_objects_are_what_pandas_would_give(axis):
    options = {"axis": axis, "missing": np.nan, "min_count": 2}
    expected = FRAME.rolling(3, min_periods=2).median()
    pd.testing.assert_frame_equal(poolkit.rolling(FRAME, "median", 3, **options), expected)
    pd.testing.assert_series_equal(poolkit.rolling(FRAME.b, "median", 3, **options), expected.b)


def test_a_frame_may_mix_bool_with_numbers_but_not_text():
    frame = pd.DataFrame({"n": [1, 2, 4], "x": [0.5, 1, 2], "wet": [True, False, True]})
    result = poolkit.rolling(frame, "mean", 2, axis="index")
    pd.testing.assert_frame_equal(result, frame.rolling(2).mean())
    with pytest.raises(poolkit.InvalidArgumentError, match="real numbers, but 'site' has"):
        poolkit.rolling(frame.assign(site="a"), "mean", 2, axis="index")


@pytest.mark.parametrize(("x", "name"), [(RAIN, "depth"), (FRAME.b, "columns")], ids=["xr", "pd"])
def test_an_unknown_name_is_refused_with_the_known_ones(x, name):
    with pytest.raises(poolkit.InvalidArgumentError, match=rf"axes must name .*'time'.* '{name}'"):
        poolkit.window_filter(x, "max", 3, axes=[name])
