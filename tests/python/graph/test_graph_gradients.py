"""The forms that `gradients` takes. The C++ tests check each op's rule."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolkit
from poolkit import Graph, InvalidArgumentError, Session
from samples import AT_MAXIMA, AVG_GRAD, DY, POOL, X


@pytest.fixture
def x():
    return Graph().placeholder("float32", [None, 1, 2, 4], "x")


def run(fetches, x, array=X):
    return Session(x.graph).run(fetches, {x: array})


@pytest.mark.parametrize("seed", [DY, DY.tolist()])
def test_one_value_with_a_seed(x, seed):
    dx = poolkit.gradients(poolkit.max_pool(x, **POOL), x, seed)
    assert dx.shape == x.shape
    assert_array_equal(run(dx, x), AT_MAXIMA, strict=True)


def test_lists_are_summed_and_an_unused_x_gets_zeros(x):
    ys = [poolkit.max_pool(x, **POOL), poolkit.avg_pool(x, **POOL)]
    unused = x.graph.constant([1.0, 2.0])
    dx, zeros = run(poolkit.gradients(ys, [x, unused], [DY, x.graph.constant(DY)]), x)
    assert_array_equal(dx, AT_MAXIMA + AVG_GRAD, strict=True)
    assert zeros.tolist() == [0, 0]


def test_second_order(x):
    dy = x.graph.constant(DY)
    dx = poolkit.gradients(poolkit.max_pool(x, **POOL), x, dy)
    assert run(poolkit.gradients(dx, dy, -X), x).tolist() == [[[[-5, -2]]]]


def test_through_indexing_and_an_empty_batch(x):
    dx = poolkit.gradients(x[:, 0, None, -1, ::2], x)
    assert run(dx, x).tolist() == [[[[0, 0, 0, 0], [1, 0, 1, 0]]]]
    assert run(dx, x, X[:0]).shape == (0, 1, 2, 4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: poolkit.gradients([], x), "ys must come from a graph but is empty"),
        (lambda x: poolkit.gradients(x, X), "xs must be a value or a list of them"),
        (lambda x: poolkit.gradients(x, [X]), "xs must come from a graph"),
        (lambda x: poolkit.gradients(poolkit.shape_of(x), x), "ys must be floating"),
        (lambda x: poolkit.gradients([x, x], x, [X]), "seeds must be one for each of the 2"),
        (lambda x: poolkit.gradients(x, x, DY), "seed must have shape"),
        (lambda x: poolkit.gradients(x, x, X.astype(np.float64)), "seed must have dtype float32"),
        (lambda x: poolkit.gradients(x, Graph().constant(1.0)), "must be of one graph"),
    ],
)
def test_mistakes(x, function, message):
    with pytest.raises(InvalidArgumentError, match=message):
        function(x)


@pytest.mark.parametrize(
    ("p", "scale"), [(200, 1e4), (200, 1e-4), (3, 1e200), (2, 1e200), (1.5, 1e-250), (0.5, 1e-250)]
)
def test_the_second_order_of_a_norm_whose_powers_do_not_fit(p, scale):
    """Its first order is the same at any scale. The last window is at another than the rest."""
    graph = Graph()
    x, dy = graph.placeholder("float64", [6]), graph.constant([2.0, -3.0])
    ddx = np.array([1, -2, 0.5, 3, 0, -1])
    dx = poolkit.gradients(poolkit.lp_pool(x, p, 3, layout="W"), x, dy)
    unit, scales = np.array([1, -0.99, 0.98, -1.01, 1, 0.995]), np.repeat([scale, 1], 3)
    of_x, of_dy = Session(graph).run(poolkit.gradients(dx, [x, dy], ddx), {x: unit * scales})

    windows, directions = unit.reshape(2, 3), ddx.reshape(2, 3)
    norms = np.sum(np.abs(windows) ** p, axis=1, keepdims=True) ** (1 / p)
    slopes = np.sign(windows) * (np.abs(windows) / norms) ** (p - 1)
    tangents = np.sum(slopes * directions, axis=1, keepdims=True)
    expected = (p - 1) * slopes * (directions / windows - tangents / norms) * [[2], [-3]]
    assert_allclose(of_dy, tangents.ravel(), 1e-8)
    assert_allclose(of_x * scales, expected.ravel(), 1e-8)


@pytest.mark.parametrize(("p", "expected"), [(2, [0.25, 0, 0, 0]), (3, [0, 0, 0, 0])])
def test_the_second_order_of_a_norm_at_zeros(p, expected):
    x = Graph().placeholder("float64", [4])
    dx = poolkit.gradients(poolkit.lp_pool(x, p, 2, layout="W"), x)
    assert_allclose(run(poolkit.gradients(dx, x), x, [0, 4, 0, 0]), expected, atol=1e-12)
