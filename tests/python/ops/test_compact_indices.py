"""Compact indices through functions, plans and graphs. The C++ tests hold them to the oracle."""

import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import poolkit
from poolkit import InvalidArgumentError

COMPACT = {"return_indices": True, "compact_indices": True}
POOL = {"window": (3, 2), "strides": 2, "padding": 1, "layout": "NCHW"}
BINS = {"output_size": (3, 4), "layout": "NCHW"}
X = np.random.default_rng(0).integers(-3, 4, (2, 3, 7, 6)).astype(np.float32)

every_pool = pytest.mark.parametrize(
    ("op", "options"), [("max_pool", POOL), ("min_pool", POOL), ("adaptive_max_pool", BINS)]
)


@pytest.mark.parametrize("order", "CF")
def test_they_are_the_argmax_of_each_padded_window(order):
    padded = np.pad(X, [(0, 0), (1, 0), (1, 1), (0, 1)], constant_values=-np.inf)
    windows = sliding_window_view(padded, (1, 2, 3, 2)).reshape(*X.shape, -1)
    x = np.asarray(X, order=order)
    y, taps = poolkit.max_pool(x, (1, 2, 3, 2), 1, [0, (1, 0), 1, (0, 1)], layout="NCHW", **COMPACT)
    assert_array_equal(y, windows.max(-1), strict=True)
    assert_array_equal(taps, windows.argmax(-1).astype(np.uint8), strict=True)
    assert taps.flags[order]


@every_pool
def test_the_gradient_is_that_from_x(op, options):
    y, taps = getattr(poolkit, op)(X, **options, **COMPACT)
    gradient = getattr(poolkit, f"{op}_grad")
    dy = y / 7
    assert_array_equal(
        gradient(X.shape, dy, **options, indices=taps), gradient(X, dy, **options), strict=True
    )


@every_pool
def test_a_plan_keeps_the_option_in_its_string_and_its_pickle(op, options):
    plan = poolkit.plan(op, X.shape, X.dtype, **options, **COMPACT)
    assert str(plan).endswith(" return_indices=true compact_indices=true")
    y, taps = getattr(poolkit, op)(X, **options, **COMPACT)
    for copy in (poolkit.plan_from_string(str(plan)), pickle.loads(pickle.dumps(plan))):
        out = np.zeros_like(y), np.zeros_like(taps)
        copy(X, out=out)
        assert_array_equal(out[0], y)
        assert_array_equal(out[1], taps)


@every_pool
def test_one_plan_of_a_gradient_takes_both_kinds_in_turn(op, options):
    pool = getattr(poolkit, op)
    y, taps = pool(X, **options, **COMPACT)
    indices = pool(X, **options, return_indices=True)[1]
    plan = poolkit.plan(f"{op}_grad", X.shape, X.dtype, **options)
    for given in (taps, indices, taps):
        assert_array_equal(plan(X.shape, y, indices=given), plan(X, y), strict=True)


@every_pool
def test_a_graph_gives_and_takes_them(op, options):
    x = poolkit.Graph().placeholder("float32", [None, 3, None, None])
    y, taps = getattr(poolkit, op)(x, **options, **COMPACT)
    assert (taps.dtype, taps.shape) == ("uint8", y.shape)
    gradient = getattr(poolkit, f"{op}_grad")
    fetches = [y, taps, gradient(x, y, **options, indices=taps)]
    expected = getattr(poolkit, op)(X, **options, **COMPACT)
    expected += (gradient(X, expected[0], **options),)
    for found, wanted in zip(poolkit.Session(x.graph).run(fetches, {x: X}), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)


def test_a_graph_saves_them_for_its_own_gradient():
    x = poolkit.Graph().placeholder("float32", X.shape)
    y = poolkit.max_pool(x, **POOL, name="pool")
    dx = poolkit.gradients(y, x, y)
    session = poolkit.Session(x.graph)
    assert f"indices: {dx.name} reads those of pool" in session.explain(dx, {x: X}).rewrites
    expected = poolkit.max_pool_grad(X, poolkit.max_pool(X, **POOL), **POOL)
    assert_array_equal(session.run(dx, {x: X}), expected, strict=True)


def test_bins_that_a_run_finds_too_wide_are_refused_then():
    x = poolkit.Graph().placeholder("float32", [600])
    size = x.graph.placeholder("int64", [])
    _, taps = poolkit.adaptive_max_pool(x, size, layout="W", **COMPACT)
    session, ramp = poolkit.Session(x.graph), np.arange(600, dtype=np.float32)
    assert session.run(taps, {x: ramp, size: 3}).tolist() == [199] * 3
    with pytest.raises(InvalidArgumentError, match=r"extents \[300\]. Use int64 indices"):
        session.run(taps, {x: ramp, size: 2})


def test_a_tap_beyond_the_window_is_reported_or_skipped():
    arguments = {"x": [6], "dy": np.ones(3), "window": 2, "layout": "W"}
    taps = np.array([1, 255, 2], np.uint8)
    with pytest.raises(InvalidArgumentError, match=r"at \[2\] must be in the range") as caught:
        poolkit.max_pool_grad(**arguments, indices=taps)
    assert (caught.value.argument, caught.value.value) == ("indices", 2)
    dx = poolkit.max_pool_grad(**arguments, indices=taps, check=False)
    assert dx.tolist() == [0, 1, 0, 0, 0, 0]


def test_what_cannot_be_compact_is_refused():
    y, taps = poolkit.max_pool(X, **POOL, **COMPACT)
    with pytest.raises(InvalidArgumentError, match="compact_indices needs return_indices"):
        poolkit.max_pool(X, **POOL, compact_indices=True)
    with pytest.raises(InvalidArgumentError, match=r"at most 255 taps .* Use int64 indices"):
        poolkit.max_pool(X, 16, layout="NCHW", **COMPACT)
    with pytest.raises(InvalidArgumentError, match="int32 or int64 but has dtype uint8"):
        poolkit.max_unpool(y, taps, X.shape[2:], layout="NCHW")
    with pytest.raises(InvalidArgumentError, match="must have dtype uint8 but has dtype int64"):
        poolkit.max_pool(X, **POOL, **COMPACT, out=(y, taps.astype(np.int64)))
