"""Indexing, and the ops that only graphs have, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from numpy.testing import assert_array_equal

import poolkit
from poolkit import Graph, InvalidArgumentError, Session

A = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def computed(function, array=A, shape=(None, 3, 4)):
    x = Graph().placeholder(array.dtype, shape)
    y = function(x)
    result = Session(x.graph).run(y, {x: array})
    assert all(a in (None, b) for a, b in zip(y.shape, result.shape, strict=True))
    return result


@settings(max_examples=400)
@given(st.data(), array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
def test_basic_indexing_is_numpys(data, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    key = data.draw(basic_indices(shape, max_dims=6, allow_newaxis=True))
    declared = [data.draw(st.sampled_from([None, extent])) for extent in shape]
    assert_array_equal(computed(lambda x: x[key], array, declared), array[key], strict=True)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[[1, 0, 1]],
        np.s_[None, :, np.array([[2], [0]]), None, ::-2],
        np.s_[..., np.int32(-1)],
        np.s_[-(10**30) : 10**30],
        np.s_[:: -(10**30)],
    ],
)
def test_further_keys(key):
    assert_array_equal(computed(lambda x: x[key]), A[key], strict=True)


def test_values_as_indices_and_bounds():
    g = Graph()
    x, n, rows = g.constant(A), g.placeholder("int32", []), g.placeholder("int64", [None])
    results = Session(g).run([x[n, 1], x[:, rows], x[1:, :n, n::-1]], {n: 1, rows: [2, 2]})
    for result, expected in zip(results, [A[1, 1], A[:, [2, 2]], A[1:, :1, 1::-1]], strict=True):
        assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (np.s_[:, 3], r"key for dimension 1 must be in the range \[-3, 3\) but is 3"),
        (np.s_[0, 0, 0, 0], "must index 3 axes at most"),
        (np.s_[..., 0, ...], "must have one ... at most"),
        (np.s_[::0], "steps .*must be non-zero"),
        (np.s_[1.5:], "must have an integer in place of 1.5"),
        (True, "must have an integer in place of True"),
        (1.0, "key must be an array, or 64-bit integers"),
        ("a", "key must offer DLPack"),
        (np.s_[0, :, [1]], "Index in two steps"),
    ],
)
def test_wrong_keys(key, message):
    with pytest.raises(poolkit.PoolkitError, match=message):
        Graph().placeholder("float32", [None, 3, 4])[key]


@pytest.mark.parametrize("index", [2, -3, -9])
def test_an_index_beyond_an_unknown_extent_fails_the_run(index):
    with pytest.raises(InvalidArgumentError, match="gather: indices"):
        computed(lambda x: x[index])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: poolkit.concat([x, A[:1], x]), np.concatenate([A, A[:1], A])),
        (lambda x: poolkit.concat([[7], x[0, 0]], -1), np.float32([7, 0, 1, 2, 3])),
        (lambda x: poolkit.reshape(x, ["same", -1]), A.reshape(2, 12)),
        (lambda x: poolkit.reshape(x, (poolkit.shape_of(x)[2], -1)), A.reshape(4, 6)),
        (
            lambda x: poolkit.reshape(x, ["same", 4, x.graph.constant(3, "int32")]),
            A.reshape(2, 4, 3),
        ),
        (lambda x: poolkit.reshape(x, -1), A.ravel()),
        (lambda x: poolkit.reshape(x, (0, 4, 3), zero_keeps=True), A.reshape(2, 4, 3)),
        (lambda x: poolkit.reshape(x, poolkit.shape_of(x)[::-1]), A.reshape(4, 3, 2)),
        (lambda x: poolkit.reshape(poolkit.reshape(x, -1), x.shape), A),
        (lambda x: poolkit.reshape(A.ravel(), poolkit.shape_of(x)), A),
        (poolkit.transpose, A.T),
        (lambda x: poolkit.transpose(x, [1, -1, 0]), A.transpose(1, 2, 0)),
        (lambda x: poolkit.slice(x, [1, 0], [2, 2]), A[1:, :2]),
        (lambda x: poolkit.slice(x, -1, 0, -2, axes=2), A[..., -1:0:-2]),
        (lambda x: poolkit.slice(x, [0], poolkit.shape_of(x)[:1], axes=[2]), A[..., :2]),
        (lambda x: poolkit.cast(x, np.uint8), A.astype(np.uint8)),
        (lambda x: poolkit.cast(x, bool), A != 0),
        (poolkit.shape_of, np.array([2, 3, 4])),
        (poolkit.stop_gradient, A),
    ],
)
def test_values(function, expected):
    assert_array_equal(computed(function), expected, strict=True)


def test_a_reshape_to_another_shape_fails_under_its_own_name():
    g = Graph()
    x, model = g.placeholder("int8", [None]), g.placeholder("int8", [None, 2])
    y = poolkit.reshape(x, model.shape, name="mine")
    with pytest.raises(InvalidArgumentError, match="node 'mine/reshape'"):
        Session(g).run(y, {x: [1, 2, 3], model: [[1, 2]]})


def test_an_empty_batch_can_be_flattened():
    assert computed(lambda x: poolkit.reshape(x, ["same", -1]), A[:0]).shape == (0, 12)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: poolkit.concat([]), "concat: values must come from a graph but is empty"),
        (lambda x: poolkit.concat(3), "concat: values must be a value or a list of them"),
        (lambda x: poolkit.concat([x, A.astype(int)]), "concat: .*int64"),
        (lambda x: poolkit.concat([x, x], None), "concat: axis must be an integer"),
        (lambda x: poolkit.reshape(x, [-2, 12]), "reshape: shape must be at least -1"),
        (lambda x: poolkit.reshape(x, (x.shape[0], -1)), "at least -1, 'same' or a value"),
        (lambda x: poolkit.reshape(x, [x, -1]), "reshape: shape must hold only values that"),
        (lambda x: poolkit.reshape(x, [5]), "reshape: shape must hold the elements"),
        (lambda x: poolkit.reshape(A, [-1]), "reshape: x must come from a graph"),
        (lambda x: poolkit.transpose(x, [0, 0, 1]), "transpose: axes must name each"),
        (lambda x: poolkit.transpose(A), "transpose: x must come from a graph"),
        (lambda x: poolkit.slice(x, None, [1]), "slice: starts must be an integer"),
        (lambda x: poolkit.cast(x, "real"), "cast: dtype must be a type"),
    ],
)
def test_mistakes(function, message):
    with pytest.raises(InvalidArgumentError, match=message):
        function(Graph().placeholder("float32", [None, 3, 4]))
