"""A Dask array gives a lazy one, with the values of the whole array for any chunking."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolkit
from filter_calls import random_call
from poolkit import _core

X = np.random.default_rng(0).integers(0, 200, (12, 10), np.uint8)


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def random_chunks(random, extent):
    """Some are of one element, and some empty."""
    cuts = np.sort(random.integers(0, extent + 1, random.integers(0, 6)))
    return tuple(np.diff([0, *cuts, extent]).tolist())


@pytest.mark.parametrize("seed", range(4))
def test_any_chunking_gives_the_whole_array(seed):
    random = np.random.default_rng(seed)
    for _ in range(30):
        function, x, options = random_call(random)
        if random.random() < 0.3:
            x = np.ma.MaskedArray(x, random.random(x.shape) < 0.4)
        chunks = tuple(random_chunks(random, extent) for extent in x.shape)
        lazy = function(da.from_array(x, chunks, asarray=False), **options)
        expected, result, case = function(x, **options), lazy.compute(), f"{chunks} {options}"
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype), case
        assert type(lazy._meta) is type(result) is type(expected), case
        assert_array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected), case)
        assert_allclose(
            np.ma.filled(result, 0), np.ma.filled(expected, 0), 1e-6, 1e-6, err_msg=case
        )
        assert function is poolkit.block_reduce or x.size == 0 or lazy.chunks == chunks, case


def test_nothing_is_computed_until_it_is_asked_for():
    def fail(chunk):
        raise AssertionError

    x = da.zeros((10**6, 10**6), chunks=10**5).map_blocks(fail, meta=np.zeros((0, 0)))
    assert poolkit.window_filter(x, "median", 5, border="wrap").chunks == x.chunks
    assert poolkit.rolling(x, "count", 5).dtype == np.int64
    assert poolkit.block_reduce(x, "mode", 3).shape == (333334, 333334)
    with pytest.raises(poolkit.InvalidArgumentError, match="block for dimension 0 must divide"):
        poolkit.block_reduce(x, "mode", 3, edge="exact")


@pytest.mark.parametrize(
    ("chunk", "edge", "chunks"),
    [(6, "partial", (2, 2, 2, 1)), (7, "partial", (2, 2, 2, 1)), (2, "trim", (1,) * 6)],
)
def test_blocks_come_in_chunks_of_one_size(chunk, edge, chunks):
    assert poolkit.block_reduce(da.ones(20, chunks=chunk), "max", 3, edge=edge).chunks == (chunks,)


def test_a_footprint_is_read_at_the_call():
    footprint = np.eye(3, dtype=bool)
    lazy = poolkit.window_filter(da.from_array(X, 4), "max", footprint=footprint)
    other = poolkit.window_filter(da.from_array(X, 4), "max", footprint=~footprint)
    expected = poolkit.window_filter(X, "max", footprint=footprint)
    footprint[...] = True
    assert lazy.name != other.name
    assert_array_equal(lazy, expected)


def test_only_a_value_of_the_result_can_fail_to_fit():
    # At the end of the first chunk's halo, the reflection would count 200 twice.
    x = np.uint8([0, 0, 0, 0, 200, 0, 0, 0])
    lazy = poolkit.window_filter(da.from_array(x, 4), "sum", 3, dtype="uint8")
    assert_array_equal(lazy.compute(), np.uint8([0, 0, 0, 200, 200, 200, 0, 0]), strict=True)
    with pytest.raises(poolkit.InvalidArgumentError, match=" dtype"):
        poolkit.window_filter(da.from_array(X, 4), "sum", 3, dtype="uint8").compute()


def test_unknown_chunk_sizes_and_out_are_refused():
    x = da.from_array(X, 4)
    with pytest.raises(poolkit.InvalidArgumentError, match="x must have known chunk sizes"):
        poolkit.rolling(x[x > 5], "mean", 3)
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be None for a Dask array"):
        poolkit.window_filter(x, "max", 3, out=X.copy())


def test_a_scalar_and_the_callers_threads():
    assert poolkit.window_filter(da.from_array(np.array(3)), "mean").compute() == 3.0
    assert not _core.exchange_serial(False)


def test_a_mask_marks_the_short_windows_of_an_integer_result():
    x = np.ma.masked_greater(X, 150)
    result = poolkit.rolling(da.from_array(x, chunks=4), "max", 3, dtype=x.dtype).compute()
    assert result.tolist() == poolkit.rolling(x, "max", 3, dtype=x.dtype).tolist()
    assert result.mask[:, :2].all()
    with pytest.raises(poolkit.InvalidArgumentError, match="min_count must be from 0 to 3"):
        poolkit.rolling(da.from_array(x, chunks=4), "max", 3, min_count=4)
