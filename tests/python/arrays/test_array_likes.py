"""Objects that NumPy converts: pandas, xarray, Pillow, Zarr and anything with `__array__`."""

import numpy as np
import pandas as pd
import pytest
import xarray
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

import poolkit
from array_forms import Convertible, Foreign, Proxy
from samples import SAMPLES, call, plan_of

X = np.array([[1, 5, 2, 2], [3, 0, 9, 4]], np.uint8)
MASKED = np.ma.masked_greater(X, 5)


def pool(x, **options):
    return poolkit.max_pool(x, 2, layout="HW", **options)


LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda x: pd.DataFrame(x).convert_dtypes(),
    "pandas, with a column named mask": lambda x: pd.DataFrame(x, columns=["mask", *"abc"]),
    "xarray": xarray.DataArray,
    "xarray, with a coordinate named mask": lambda x: xarray.DataArray(x, dims=["mask", "w"]),
    "Pillow": Image.fromarray,
    "Zarr": lambda x: zarr.array(x, chunks=(1, 3)),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_librarys_array_is_an_input_but_no_out(library):
    x = LIBRARIES[library](X.copy())
    y = pool(x)
    assert type(y) is np.ndarray
    assert_array_equal(y, np.uint8([[5, 9]]), strict=True)
    with pytest.raises(poolkit.InvalidArgumentError, match=r"out must be writable .* a copy"):
        poolkit.max_pool(0 * X, 1, layout="HW", out=x)
    assert_array_equal(x, X)


@pytest.mark.parametrize("op", SAMPLES)
def test_every_array_of_every_op_and_plan(op):
    arrays = {name: Convertible(array) for name, array in SAMPLES[op].arrays.items()}
    assert_array_equal(call(op, **arrays), SAMPLES[op].expected, strict=True)
    assert_array_equal(plan_of(op)(*arrays.values()), SAMPLES[op].expected, strict=True)


def test_feeds_constants_keys_and_user_nodes():
    g = poolkit.Graph()
    x = g.placeholder("uint8", [None, 4])
    fetches = [
        x[:, pd.Series([2, 0])],
        g.constant(pd.DataFrame(X), "float32"),
        poolkit.greater(x, xarray.DataArray(X // 2)),
        g.user_node(lambda a: pd.DataFrame(a).cummax(), [x]),
    ]
    expected = [X[:, [2, 0]], np.float32(X), X > 0, np.maximum.accumulate(X)]
    results = poolkit.Session(g).run(fetches, {x: Image.fromarray(X)})
    for result, values in zip(results, expected, strict=True):
        assert_array_equal(result, values, strict=True)


def test_a_bilevel_picture_whose_true_is_255():
    picture, bits = Image.fromarray(X > 2), X > 2
    assert_array_equal(poolkit.equal(picture, True), bits)
    assert_array_equal(poolkit.equal(picture, bits), np.ones_like(bits))
    assert not poolkit.greater(picture, bits).any()
    assert_array_equal(poolkit.logical_and(picture, bits), bits)
    assert_array_equal(poolkit.where(picture), np.argwhere(bits))
    assert poolkit.min_pool(picture, (2, 1), layout="HW").tolist() == [[False] * 4]
    g = poolkit.Graph()
    assert_array_equal(poolkit.Session(g).run(poolkit.cast(g.constant(picture), "int32")), bits)


def test_what_dlpack_cannot_describe_is_converted():
    class Both(Foreign, Convertible):
        pass

    assert pool(Both(X.astype(">u2"))).tolist() == [[5, 9]]


class DropsItsMask(Convertible):
    mask = MASKED.mask


@pytest.mark.parametrize("x", [MASKED, Convertible(MASKED), DropsItsMask(X), Proxy(MASKED)])
def test_a_mask_is_never_lost(x):
    with pytest.raises(poolkit.InvalidArgumentError, match="x is a masked array"):
        pool(x)


def test_an_attribute_of_xarray_is_no_mask():
    assert_array_equal(pool(xarray.DataArray(X, attrs={"mask": np.ones(3)})), pool(X))


def test_a_mask_inside_a_list_is_never_lost():
    g = poolkit.Graph()
    x = g.placeholder("uint8", [1, 2, 4])
    for attempt in (
        lambda: poolkit.gather(np.arange(10), [list(MASKED)]),
        lambda: poolkit.crop_and_resize(X[None], list(MASKED), 0, 1, layout="NHW"),
        lambda: g.constant([MASKED]),
        lambda: poolkit.Session(g).run(x, {x: [MASKED]}),
    ):
        with pytest.raises(poolkit.InvalidArgumentError, match="is a masked array"):
            attempt()
    assert_array_equal(poolkit.gather(np.arange(10), list(X)), X)


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean"])
@pytest.mark.parametrize("holder", [pd.array, pd.Series, pd.Index, pd.DataFrame])
def test_pandas_na_is_refused(holder, dtype):
    with pytest.raises(poolkit.InvalidArgumentError, match=r"x holds pandas\.NA"):
        poolkit.gather(holder(pd.array([1, None], dtype)), [0])
    whole = poolkit.gather(holder(pd.array([1, 0], dtype)), [1, 0])
    assert (whole.dtype, whole.ravel().tolist()) == (pd.array([], dtype).dtype.numpy_dtype, [0, 1])


def test_nan_in_pandas_is_nan():
    y = poolkit.max_pool(pd.Series([1, None, 2, 3]), 2, layout="W")
    assert_array_equal(y, [np.nan, 3])


def test_a_conversion_that_fails_names_the_argument_and_the_cause():
    with pytest.raises(poolkit.InvalidArgumentError, match=r"x cannot be converted .*Dataset"):
        pool(xarray.Dataset({"a": ("w", [1, 2])}))
    with pytest.raises(poolkit.UnsupportedError, match=r"dtype must be plain data .* object"):
        pool(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}))
