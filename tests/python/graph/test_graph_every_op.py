"""Each array function adds a node when it is given a value, and that node computes the same."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from samples import (
    ARGMAX,
    AT_MAXIMA,
    DY,
    LISTS,
    POOL,
    SAMPLES,
    X,
    arguments_of,
    call,
    ops_with,
    plan_of,
)

every_op = pytest.mark.parametrize("op", SAMPLES)


def fed(g, arrays, unknown=0):
    """Placeholders whose first extents are unknown."""
    return {
        name: g.placeholder(
            a.dtype, [None if i < unknown else n for i, n in enumerate(a.shape)], name
        )
        for name, a in arrays.items()
    }


def run(value, feeds=None):
    return poolkit.Session(value.graph).run(value, feeds)


@every_op
def test_known_shapes(op):
    arrays, _, expected, _ = SAMPLES[op]
    y = call(op, **fed(poolkit.Graph(), arrays), name="result")
    assert (y.name, y.dtype) == ("result", expected.dtype.name)
    assert y.shape == ((None, 4) if op == "where" else expected.shape)
    assert_array_equal(run(y, arrays), expected, strict=True)


@every_op
@pytest.mark.parametrize("unknown", [1, 8])
def test_unknown_extents(op, unknown):
    arrays, _, expected, input_shape = SAMPLES[op]
    if input_shape:
        arrays = {**arrays, "input_shape": np.zeros(input_shape, np.uint8)}
    y = call(op, **fed(poolkit.Graph(), arrays, unknown))
    assert y.name == op
    assert all(a in (None, b) for a, b in zip(y.shape, expected.shape, strict=True))
    assert_array_equal(run(y, arrays), expected, strict=True)


@pytest.mark.parametrize(("op", "name"), [(op, n) for op in SAMPLES for n in SAMPLES[op].arrays])
def test_arrays_beside_one_value_become_constants(op, name):
    feeds = {name: SAMPLES[op].arrays[name]}
    swapped = {n: a.astype(a.dtype.newbyteorder()) for n, a in SAMPLES[op].arrays.items()}
    y = call(op, **{**swapped, **fed(poolkit.Graph(), feeds)})
    assert_array_equal(run(y, feeds), SAMPLES[op].expected, strict=True)


@pytest.mark.parametrize("op", ops_with(*LISTS))
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_lists_among_the_options_may_be_values(op, dtype):
    feeds = {n: np.array(given, dtype) for n, given in arguments_of(op).items() if n in LISTS}
    y = call(op, **fed(poolkit.Graph(), feeds))
    assert_array_equal(run(y, feeds), SAMPLES[op].expected, strict=True)


def test_a_window_is_checked_as_soon_as_it_is_known():
    g = poolkit.Graph()
    message = "node 'p': max_pool: window .*must be positive but is 0"
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        poolkit.max_pool(X, g.constant(0), layout="NCHW", name="p")
    window, dilation = g.placeholder("int64", []), g.placeholder("int32", [2])
    y = poolkit.max_pool(X, window, 1, layout="NCHW", dilation=dilation, name="p")
    session = poolkit.Session(g)
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        session.run(y, {window: 0, dilation: [1, 1]})
    assert session.run(y, {window: 2, dilation: [1, 2]}).tolist() == [[[[3, 5]]]]


def test_other_options_cannot_be_values():
    g = poolkit.Graph()
    with pytest.raises(poolkit.InvalidArgumentError, match="block must be an integer but is <"):
        poolkit.space_to_depth(g.constant(X), g.constant(2), layout="NCHW")


@pytest.mark.parametrize("op", ops_with("input_shape"))
def test_a_values_shape_stands_for_it(op):
    arrays, _, expected, input_shape = SAMPLES[op]
    x = poolkit.Graph().placeholder("float32", [None, *input_shape[1:]])
    y = call(op, input_shape=x.shape)
    assert_array_equal(run(y, {x: np.zeros(input_shape, np.float32)}), expected, strict=True)
    with pytest.raises(poolkit.InvalidArgumentError, match="input_shape has an unknown extent"):
        call(op, input_shape=tuple(x.shape), dy=x.graph.constant(arrays["dy"]))


@pytest.mark.parametrize("stand_in", [lambda x: x, lambda x: x.shape, lambda x: X.shape])
def test_indices_go_out_and_come_back_in(stand_in):
    x = poolkit.Graph().placeholder("float32", [None, 1, 2, 4])
    y, indices = poolkit.max_pool(x, **POOL, return_indices=True, name="p")
    assert (y.name, indices.name, indices.dtype) == ("p", "p:1", "int64")
    assert_array_equal(run(indices, {x: X}), ARGMAX, strict=True)
    dx = poolkit.max_pool_grad(stand_in(x), DY, **POOL, indices=indices)
    assert_array_equal(run(dx, {x: X}), AT_MAXIMA, strict=True)


def test_one_index_serves_any_number_of_boxes():
    boxes = poolkit.Graph().placeholder("float32", [None, 4])
    crops = poolkit.crop_and_resize(X, boxes, 0, 1, layout="NCHW")
    assert run(crops, {boxes: [[0, 0, 0, 0], [1, 1, 1, 1]]}).ravel().tolist() == [1, -2]
    assert run(crops, {boxes: []}).shape == (0, 1, 1, 1)


def test_scalars_take_the_values_dtype():
    x = poolkit.Graph().placeholder("uint8", [None])
    assert run(poolkit.greater(200, x), {x: [7, 255]}).tolist() == [True, False]
    with pytest.raises(poolkit.InvalidArgumentError, match="b must be a value that uint8 can hold"):
        poolkit.equal(x, 300)
    with pytest.raises(poolkit.InvalidArgumentError, match="must have dtype uint8"):
        poolkit.equal(x, np.int64(3))


def test_check_goes_with_the_node():
    indices = poolkit.Graph().placeholder("int64", [1])
    data = np.array([5, 6])
    assert run(poolkit.gather(data, indices, check=False), {indices: [2]}).tolist() == [0]
    with pytest.raises(poolkit.InvalidArgumentError, match="indices") as caught:
        run(poolkit.gather(data, indices, name="pick"), {indices: [2]})
    assert (caught.value.node, caught.value.op, caught.value.value) == ("pick", "gather", 2)


@every_op
def test_out_and_plans_refuse_values(op):
    arrays, _, expected, _ = SAMPLES[op]
    g = poolkit.Graph()
    values = fed(g, arrays)
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be None in a graph"):
        call(op, **values, out=np.empty_like(expected))
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be an array but is a value"):
        call(op, out=g.constant(expected))
    for name, value in values.items():
        with pytest.raises(poolkit.InvalidArgumentError, match=f"{name} is a value of a graph"):
            plan_of(op)(*{**arrays, name: value}.values())


@every_op
def test_arrays_ignore_a_name(op):
    assert_array_equal(call(op, name="result"), SAMPLES[op].expected, strict=True)
