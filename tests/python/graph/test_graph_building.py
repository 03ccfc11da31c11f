"""Graphs and values: names, scopes, constants, and mistakes that show while building."""

import copy
import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from poolkit import Graph, InvalidArgumentError, Session


def test_what_a_value_tells():
    g = Graph()
    x = g.placeholder(np.float16, (None, 3), name="x")
    assert (x.name, x.dtype, x.shape, x.ndim, x.graph) == ("x", "float16", (None, 3), 2, g)
    assert repr(x) == "<poolkit.Value 'x' float16[?, 3]>"
    assert pickle.loads(pickle.dumps(x.shape)) == copy.deepcopy(x.shape) == (None, 3)


def test_values_are_equal_if_they_are_the_same_output():
    g = Graph()
    x, y = g.placeholder("f32", [1], "x"), g.placeholder("f32", [1])
    assert {x: 1}[g["x"]] == 1
    assert x not in (y, Graph().placeholder("f32", [1], "x"), "x")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x == 1,
        lambda x: x != 0.5,
        lambda x: x == np.ones(1),
        lambda x: poolkit.logical_and(x == x[:], x),
        lambda x: poolkit.logical_and(x, x == x[:]),
    ],
)
def test_the_operator_does_not_pass_for_equal(mistake):
    with pytest.raises((TypeError, InvalidArgumentError), match=r"Use poolkit\.equal"):
        mistake(Graph().placeholder("bool", [1]))


def test_a_value_cannot_be_changed():
    with pytest.raises(AttributeError):
        Graph().constant(1).name = "other"


@pytest.mark.parametrize("use", [bool, list, np.asarray])
def test_a_value_has_no_elements(use):
    with pytest.raises(TypeError, match=r"Session\.run computes it"):
        use(Graph().placeholder("bool", [1]))


def test_a_value_keeps_its_graph():
    y = poolkit.equal(Graph().constant([1, 2]), 2)
    gc.collect()
    assert Session(y.graph).run(y).tolist() == [False, True]


def test_inputs_and_outputs_keep_their_order():
    g = Graph()
    b, a = g.placeholder("int8", [], "b"), g.placeholder("int8", [], "a")
    same = poolkit.equal(a, b)
    g.add_output(same, "z")
    g.add_output(a, "y")
    assert g.inputs == [b, a]
    assert list(g.outputs.items()) == [("z", same), ("y", a)]
    assert g["z"] == g["equal"] == same
    assert [name in g for name in ("z", "a", "c", 3)] == [True, True, False, False]
    with pytest.raises(InvalidArgumentError, match="'c'"):
        g["c"]
    with pytest.raises(InvalidArgumentError, match="belongs to another value"):
        g.add_output(b, "a")
    with pytest.raises(InvalidArgumentError, match="value must come from a graph"):
        g.add_output("a", "c")


def test_names_are_numbered_or_refused_if_taken():
    g = Graph()
    assert [g.constant(1).name for _ in range(3)] == ["constant", "constant_1", "constant_2"]
    assert g.constant(1, name="größe").name == "größe"
    with pytest.raises(InvalidArgumentError, match="name belongs to another value"):
        g.constant(1, name="constant")
    with pytest.raises(InvalidArgumentError, match="name must be a string but is 3"):
        g.constant(1, name=3)


def test_scopes_nest_and_belong_to_one_graph_and_thread():
    g, other = Graph(), Graph()
    with g.scope("a"), g.scope("b"), ThreadPoolExecutor(1) as thread:
        assert g.constant(1, name="c").name == "a/b/c"
        assert poolkit.where(g.constant(True)).name == "a/b/where"
        assert other.constant(1).name == "constant"
        assert thread.submit(g.constant, 1).result().name == "constant"
    with pytest.raises(KeyError), g.scope("a"):
        raise KeyError
    assert g.constant(1, name="c").name == "c"


def test_threads_build_one_graph():
    x = Graph().placeholder("float32", [None])
    with ThreadPoolExecutor(4) as threads:
        values = list(threads.map(lambda n: poolkit.greater(x, n), range(200)))
    assert len({value.name for value in values}) == 200
    assert np.concatenate(Session(x.graph).run(values, {x: [50]})).tolist() == [1] * 50 + [0] * 150


@pytest.mark.parametrize(
    ("window", "message"),
    [((2, 0), "window for dimension 2 must be positive"), ("2", "window must be an integer")],
)
def test_a_mistake_names_the_node_at_once(window, message):
    g = Graph()
    x = g.placeholder("float32", [None, 4, 4])
    with g.scope("stem"), pytest.raises(InvalidArgumentError) as caught:
        poolkit.max_pool(x, window, layout="NHW", name="pool")
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error).startswith(f"node 'stem/pool': max_pool: {message}")
    assert (error.node, error.op, error.argument) == ("stem/pool", "max_pool", "window")
    assert "stem/pool" not in g


def test_an_error_outside_a_graph_has_no_node():
    with pytest.raises(InvalidArgumentError) as caught:
        poolkit.max_pool(np.ones(2), 0, layout="W", name="pool")
    assert caught.value.node is None


def test_graphs_do_not_mix():
    with pytest.raises(InvalidArgumentError, match="must be of one graph"):
        poolkit.equal(Graph().constant(1), Graph().constant(1))


@pytest.mark.parametrize(
    ("dtype", "shape", "argument"),
    [
        ("real", [1], "dtype"),
        (None, [1], "dtype"),
        ("f32", None, "shape"),
        ("f32", [-2], "shape"),
        ("f32", [1.5], "shape"),
        ("f32", [1] * 9, "shape"),
        ("f32", [2**62, 4], "shape"),
    ],
)
def test_wrong_placeholders(dtype, shape, argument):
    with pytest.raises(poolkit.PoolkitError, match=f"placeholder: .*{argument}"):
        Graph().placeholder(dtype, shape)


@pytest.mark.parametrize(
    ("given", "dtype", "expected"),
    [
        (True, None, np.array(True)),
        ([1, 2], None, np.array([1, 2], np.int64)),
        ([[0.5], [1]], None, np.array([[0.5], [1.0]])),
        (range(3), "u8", np.arange(3, dtype=np.uint8)),
        ([0.1, np.inf], np.float32, np.array([0.1, np.inf], np.float32)),
        ([2**53 + 1, 2.0], "int64", np.array([2**53 + 1, 2])),
        ([1, 0], bool, np.array([True, False])),
        ([1j, 2], "complex64", np.array([1j, 2], np.complex64)),
        ([], "int8", np.empty(0, np.int8)),
        ([1.5, 257], "bfloat16", np.array([1.5, 256], ml_dtypes.bfloat16)),
        (np.array([1.5], ml_dtypes.bfloat16), "float32", np.array([1.5], np.float32)),
        (np.array([3.0]), "int16", np.array([3], np.int16)),
        (np.arange(6, dtype=">i4").reshape(2, 3).T[::-1], None, np.int32([[2, 5], [1, 4], [0, 3]])),
        (memoryview(b"ab"), None, np.array([97, 98], np.uint8)),
    ],
)
def test_constants(given, dtype, expected):
    g = Graph()
    assert_array_equal(Session(g).run(g.constant(given, dtype)), expected, strict=True)


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        ([1, 300], "uint8"),
        ([0.5], "int32"),
        ([1e39], "float32"),
        ([1e-50], "float32"),
        ([1j], "float64"),
        ([2], "bool"),
        (2**64, None),
        ([[1], [2, 3]], None),
        (["1"], "int32"),
        ([None], None),
        ([1], "bytes4"),
        ("text", None),
        (Graph().constant(1), None),
        ([Graph().constant(1)], None),
    ],
)
def test_wrong_constants(given, dtype):
    with pytest.raises(InvalidArgumentError, match=r"^constant: array must "):
        Graph().constant(given, dtype)


def test_a_constant_and_its_results_are_copies():
    g, array = Graph(), np.array([1, 2])
    value = g.constant(array)
    session = Session(g)
    array[0] = session.run(value)[1] = 9
    assert session.run(value).tolist() == [1, 2]


def test_onnx_is_imported_only_when_it_is_used():
    script = """
import sys, poolkit
print("poolkit.onnx" in sys.modules, callable(poolkit.onnx.load), "onnx" in sys.modules)
print(hasattr(poolkit, "onx"), "slice" in poolkit.__all__)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "False True False\nFalse False\n"
