"""Nodes that call Python: their arrays, shapes, gradients, errors, threads and lifetime."""

import gc
import threading
import traceback
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from poolkit import Graph, InvalidArgumentError, NodeError, Session

X = np.array([[1, 2], [3, 4]], np.float32)

any_threads = pytest.mark.parametrize("threads", [1, 3])


@pytest.fixture
def x():
    return Graph().placeholder("float32", [None, 2], "x")


def run(fetches, x, array=X):
    return Session(x.graph).run(fetches, {x: array})


def test_the_output_is_like_the_first_input_by_default(x):
    y = x.graph.user_node(np.multiply, [x, np.float32(2)])
    assert (y.name, y.dtype, y.shape) == ("user_node", "float32", (None, 2))
    assert_array_equal(run(y, x), 2 * X, strict=True)
    assert run(y, x, X[:0]).shape == (0, 2)


def test_the_shape_function_sees_extents_as_they_become_known(x):
    seen = []
    y = x.graph.user_node(np.transpose, x, shape=lambda shape: seen.append(shape) or shape[::-1])
    assert (y.shape, seen) == ((2, None), [(None, 2)])
    assert_array_equal(run(y, x, X[:1]), X[:1].T, strict=True)
    assert seen[-1] == (1, 2)


def test_several_outputs_of_which_one_depends_on_data(x):
    large, count = x.graph.user_node(
        lambda a: (a[a > 1], int((a > 1).sum())), [x], shape=[[None], []], dtype=["f32", np.uint8]
    )
    assert (large.shape, count.name, count.dtype) == ((None,), "user_node:1", "uint8")
    pooled, found = run([poolkit.max_pool(large, 2, 1, layout="W"), count], x)
    assert pooled.tolist() == [3, 4]
    assert_array_equal(found, np.array(3, np.uint8), strict=True)


def test_a_node_without_inputs_is_called_on_every_run_that_needs_it():
    g, numbers = Graph(), iter(range(9))
    y = g.user_node(lambda: next(numbers), [], shape=(), dtype="int32")
    session = Session(g)
    assert [session.run(fetch).item() for fetch in (y, g.constant(7), y)] == [0, 7, 1]


@pytest.mark.parametrize(
    "form", [np.asfortranarray, lambda a: a[::-1].copy()[::-1], lambda a: a.astype(">f4"), list]
)
def test_the_forms_of_a_result(x, form):
    assert_array_equal(run(x.graph.user_node(form, x), x), X, strict=True)


def test_bfloat16():
    array = np.array([1.5, -2], ml_dtypes.bfloat16)
    x = Graph().placeholder("bfloat16", [2])
    assert_array_equal(run(x.graph.user_node(np.negative, x), x, array), -array, strict=True)


def test_the_function_may_keep_and_change_its_arrays(x):
    kept = []

    def negate(array):
        kept.append(array)
        array *= -1
        return array

    pooled = poolkit.max_pool(x, 1, layout="NW")
    fetches = [x.graph.user_node(negate, pooled), x.graph.user_node(negate, x), pooled]
    with Session(x.graph, inter_op_threads=1) as session:
        for scale in (1, 10):
            feed = X * scale
            assert_array_equal(session.run(fetches, {x: feed}), [-feed, -feed, X * scale])
    assert_array_equal(kept, [-X, -X, -10 * X, -10 * X])


@any_threads
@pytest.mark.parametrize("kind", [ZeroDivisionError, MemoryError, InvalidArgumentError])
def test_an_exception_is_the_cause_and_spoils_no_later_run(x, threads, kind):
    def invert(array):
        if not array.all():
            raise kind("a zero \ud800\nin the input")
        return 1 / array

    ys = [x.graph.user_node(np.negative, x), x.graph.user_node(invert, x, name="invert")]
    session = Session(x.graph, inter_op_threads=threads)
    with pytest.raises(NodeError) as caught:
        session.run(ys, {x: X - 1})
    error = caught.value
    assert str(error) == rf"node 'invert': user_node: {kind.__name__}: a zero \ud800"
    assert (error.node, type(error.__cause__)) == ("invert", kind)
    assert traceback.extract_tb(error.__cause__.__traceback__)[-1].name == "invert"
    assert_array_equal(session.run(ys, {x: X}), [-X, 1 / X])


@any_threads
@pytest.mark.parametrize("request_to_stop", [KeyboardInterrupt(), SystemExit(3)])
def test_a_request_to_stop_is_raised_as_it_is(x, threads, request_to_stop):
    def stop(_):
        raise request_to_stop

    ys = [x.graph.user_node(np.negative, x), x.graph.user_node(stop, x)]
    with pytest.raises(BaseException) as caught:  # noqa: PT011
        Session(x.graph, inter_op_threads=threads).run(ys, {x: X})
    assert caught.value is request_to_stop


@pytest.mark.parametrize(
    ("fn", "options", "message"),
    [
        (lambda a: a.astype(int), {}, "output 0 must have dtype float32 but has dtype int64"),
        (lambda a: a[:1], {}, r"output 0 must have shape \[2, 2\] but has shape \[1, 2\]"),
        (lambda a: None, {}, "output 0 must offer DLPack"),
        (lambda a: Graph().constant(a), {}, "output 0 must be an array but is a value"),
        (lambda a: a, {"dtype": ["f32", "f32"]}, "fn must give a list of 2"),
    ],
)
def test_wrong_results(x, fn, options, message):
    x.graph.user_node(fn, x, **options, name="mine")
    with pytest.raises(InvalidArgumentError, match=f"^node 'mine': user_node: {message}"):
        run("mine", x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fn": 3}, "fn must be a function"),
        ({"gradient": 3}, "gradient must be a function"),
        ({"inputs": None}, "inputs must be a value or a list"),
        ({"inputs": []}, "shape is required"),
        ({"inputs": [Graph().constant(1)]}, "must be of one graph"),
        ({"dtype": "real"}, "dtype must be a type"),
        ({"dtype": []}, "output count must be positive"),
        ({"shape": 3}, "shape must be a short sequence"),
        ({"shape": lambda s: [-3]}, "shape must be None or at least -1"),
        ({"shape": [[1]], "dtype": ["f32", "f32"]}, "shape must give a list of 2"),
        ({"on_device": "yes"}, "on_device must be True or False"),
    ],
)
def test_wrong_nodes(x, options, message):
    with pytest.raises(InvalidArgumentError, match=message):
        x.graph.user_node(**{"fn": np.negative, "inputs": [x], **options})


def test_an_exception_in_the_shape_function(x):
    with pytest.raises(NodeError, match="node 'mine': user_node: TypeError") as caught:
        x.graph.user_node(np.negative, x, shape=lambda s: (s[0] - 1, 2), name="mine")
    assert isinstance(caught.value.__cause__, TypeError)


def test_a_gradient(x):
    g, seen = x.graph, []

    def gradient(inputs, outputs, seeds):
        seen.extend([inputs, outputs])
        return g.user_node(np.multiply, [seeds[0], inputs[1]]), None

    scale = g.constant(3, "float32")
    y = g.user_node(np.multiply, [x, scale], gradient=gradient)
    dx, unchanged = run(poolkit.gradients(poolkit.max_pool(y, 2, layout="NW"), [x, scale]), x)
    assert (dx.tolist(), unchanged.tolist()) == ([[0, 3], [0, 3]], 0)
    assert seen == [[x, scale], [y]]


@pytest.mark.parametrize(
    ("gradient", "kind", "message"),
    [
        (None, poolkit.UnsupportedError, "gradient was not given"),
        (lambda *_: 1 / 0, NodeError, "ZeroDivisionError"),
        (lambda *_: [], InvalidArgumentError, "gradient must give a list of 1"),
        (lambda inputs, *_: inputs[0][0], InvalidArgumentError, "must have shape"),
    ],
)
def test_wrong_gradients(x, gradient, kind, message):
    y = x.graph.user_node(np.negative, x, gradient=gradient, name="mine")
    with pytest.raises(kind, match=f"mine.*{message}"):
        poolkit.gradients(y, x)


def test_independent_nodes_run_side_by_side(x):
    meeting = threading.Barrier(2, timeout=60)

    def wait(array):
        meeting.wait()
        return array

    ys = [x.graph.user_node(wait, x) for _ in range(2)]
    assert_array_equal(Session(x.graph, inter_op_threads=2).run(ys, {x: X}), [X, X])


@any_threads
def test_the_function_may_run_and_close_its_own_session(x, threads):
    session, pooled = (
        Session(x.graph, inter_op_threads=threads),
        poolkit.max_pool(x, 1, layout="NW"),
    )

    def nested(array):
        result = session.run(pooled, {x: -array})
        session.close()
        return result

    assert_array_equal(session.run([x.graph.user_node(nested, x), pooled], {x: X}), [-X, X])


def test_a_session_alone_keeps_the_functions_and_a_cycle_is_collected():
    class Model:
        def __init__(self):
            g = Graph()
            g.add_output(g.user_node(self.negate, [X]), "y")
            self.session = Session(g)

        def negate(self, array):
            return -array

    model = Model()
    session, reference = model.session, weakref.ref(model)
    del model
    gc.collect()
    assert_array_equal(session.run("y"), -X)
    del session
    gc.collect()
    assert reference() is None
