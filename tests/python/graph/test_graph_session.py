"""Fetches, feeds, results, threads and explanations."""

import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from array_forms import Tensor, field_of_records, misaligned
from poolkit import Graph, InvalidArgumentError, Session
from poolkit._base.dtypes import NAMES

X = np.array([[1, 5, 2, 4]], np.float32)

# The binding reads a dict of NumPy arrays itself, and leaves any other mapping to Python.
both_ways = pytest.mark.parametrize("mapping", [dict, types.MappingProxyType])


@pytest.fixture
def g():
    graph = Graph()
    x = graph.placeholder("float32", [None, 4], "x")
    graph.add_output(poolkit.max_pool(x, 2, layout="NW", name="pool"), "y")
    graph.add_output(poolkit.shape_of(x), "shape")
    return graph


@both_ways
def test_the_forms_of_fetches(g, mapping):
    session, feeds = Session(g), mapping({"x": X})

    def lists(fetches):
        results = session.run(fetches, feeds)
        assert type(results) is list
        return [result.tolist() for result in results]

    assert session.run(g["pool"], mapping({g["x"]: X})).tolist() == [[5, 4]]
    assert session.run("y", feeds).tolist() == [[5, 4]]
    assert lists(None) == lists(["pool", g["shape"]]) == lists(("y", "shape")) == [[[5, 4]], [1, 4]]
    assert lists([]) == []


@both_ways
def test_results_share_no_memory(g, mapping):
    session = Session(g)
    results = session.run(["x", "y", "y"], mapping({"x": X}))
    session.run(["x", "y", "y"], mapping({"x": -X}))
    session.close()
    assert [r.tolist() for r in results] == [X.tolist(), [[5, 4]], [[5, 4]]]
    assert all(r.flags.writeable and r.flags.c_contiguous for r in results)
    assert not np.shares_memory(results[0], X)
    assert not np.shares_memory(results[1], results[2])


@both_ways
@pytest.mark.parametrize("dtype", [*NAMES, ml_dtypes.bfloat16, "S4", "S16", "M8[s]"], ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_comes_back(mapping, dtype, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    x = Graph().placeholder(array.dtype, shape)
    result = Session(x.graph).run(poolkit.transpose(x), mapping({x: array}))
    assert type(result) is np.ndarray
    assert_array_equal(result, array.T, strict=True)


@pytest.mark.parametrize(
    "dtypes",
    [(np.dtype("M8[s]"), np.dtype("M8[D]")), (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)],
    ids=str,
)
def test_an_opaque_result_never_takes_the_wrong_meaning(dtypes):
    g = Graph()
    feeds = {g.placeholder(dtype, [1]): np.array([3]).astype(dtype) for dtype in dtypes}
    for result, fed in zip(Session(g).run(list(feeds), feeds), feeds.values(), strict=True):
        assert_array_equal(result, fed.view(f"V{fed.itemsize}"), strict=True)


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a[:, ::-1].copy()[:, ::-1],
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: a.astype(">f4"),
        lambda a: a.astype(int).tolist(),
        misaligned,
        field_of_records,
        memoryview,
        list,
    ],
)
def test_the_forms_of_a_feed(g, form):
    assert_array_equal(Session(g).run("y", {"x": form(X)}), np.float32([[5, 4]]), strict=True)


def test_an_empty_list_is_an_empty_batch(g):
    assert Session(g).run("y", {"x": []}).shape == (0, 2)


def test_results_are_of_the_first_arrays_kind(g):
    limit = g.placeholder("float32", [])
    fetches = ["y", poolkit.greater(g["y"], limit)]
    y, above = Session(g).run(fetches, {limit: 4.5, "x": Tensor(X)})
    assert (y.data.tolist(), above.data.tolist()) == ([[5, 4]], [[True, False]])
    assert type(Session(g).run("y", {limit: np.float32(1), "x": Tensor(X)})) is np.ndarray


@both_ways
def test_many_feeds(mapping):
    g = Graph()
    feeds = {g.placeholder("int64", [1]): np.array([n]) for n in range(100)}
    counts = [sys.getrefcount(array) for array in feeds.values()]
    assert Session(g).run(poolkit.concat(g.inputs), mapping(feeds)).tolist() == list(range(100))
    assert [sys.getrefcount(array) for array in feeds.values()] == counts


@both_ways
@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "fed|feed"),
        ({"x": X.astype(np.float64)}, "must have dtype float32 but has dtype float64"),
        ({"x": X[0]}, r"must have shape \[\?, 4\] but has shape \[4\]"),
        ({"x": X[:, :3]}, "must have shape"),
        ({"x": [[1e39] * 4]}, "must be a value that float32 can hold"),
        ({"x": [[1], [2, 3]]}, "regular lists"),
        ({"x": None}, "must offer DLPack"),
        ({"x": np.ma.masked_array(X)}, "masked array"),
        ({"x": Graph().constant(X)}, "is a value of a graph"),
    ],
)
def test_a_wrong_feed_names_its_placeholder_and_spoils_no_later_run(g, mapping, feeds, message):
    session = Session(g)
    with pytest.raises(InvalidArgumentError, match=f"^node 'x': .*({message})") as caught:
        session.run("y", mapping(feeds))
    assert caught.value.node == "x"
    assert session.run("y", {"x": X}).tolist() == [[5, 4]]


@pytest.mark.parametrize(
    ("fetches", "feeds", "message"),
    [
        ("z", {"x": X}, "fetches name 'z', which the graph lacks"),
        ("y", {"z": X}, "feeds name 'z', which the graph lacks"),
        (3, {"x": X}, "fetches must be given by values or their names"),
        ([["y"]], {"x": X}, "fetches must be given by values or their names"),
        ("y", {3: X}, "feeds must be given by values or their names"),
        ("y", [X], "feeds must map placeholders to arrays"),
        ("y", {"x": X, "pool": X[:, :2]}, "placeholder"),
        (Graph().constant(1), {}, "is of another"),
    ],
)
def test_wrong_runs(g, fetches, feeds, message):
    for method in (Session(g).run, Session(g).explain):
        with pytest.raises(InvalidArgumentError, match=message):
            method(fetches, feeds)


def test_a_graph_without_outputs_needs_fetches():
    with pytest.raises(InvalidArgumentError, match="the graph lists no outputs"):
        Session(Graph()).run()


@pytest.mark.parametrize(
    "options",
    [
        {"inter_op_threads": -1},
        {"inter_op_threads": 1.5},
        {"intra_op_threads": 2**40},
        {"cache_size": -1},
        {"rewrite": "no"},
        {"device": "gpu"},
        {"graph": None},
    ],
)
def test_wrong_options(g, options):
    with pytest.raises(InvalidArgumentError) as caught:
        Session(**{"graph": g, **options})
    assert [caught.value.argument] == list(options)


def test_a_closed_session_says_so(g):
    with Session(g) as session:
        assert session.graph is g
    for method in (session.run, session.explain, session.statistics):
        with pytest.raises(InvalidArgumentError, match="the session is closed"):
            method()


def test_a_result_too_large_is_a_memory_error_that_names_its_node():
    y = Graph().placeholder("float64", [1, 1])
    huge = poolkit.max_unpool(y, [[0]], 2**55, layout="NW", name="huge")
    with pytest.raises(MemoryError, match="node 'huge'") as caught:
        Session(y.graph).run(huge, {y: [[1]]})
    assert caught.value.node == "huge"


def test_the_cache_is_bounded(g):
    session = Session(g, cache_size=2)
    for batch in (1, 1, 2, 3, 3, 1):
        session.run("y", {"x": np.zeros((batch, 4), np.float32)})
    statistics = session.statistics()
    assert (statistics.cached_programs, statistics.cache_hits, statistics.cache_misses) == (2, 2, 4)


def test_threads_run_one_session(g):
    session = Session(g, inter_op_threads=2, cache_size=3)

    def is_right(number):
        batch = np.repeat(X * number, number % 7, axis=0)
        return np.array_equal(session.run("y", {"x": batch}), batch[:, 1::2])

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, range(500)))


@pytest.mark.parametrize(
    "work",
    [
        "poolkit.max_pool(a, 2, layout='W')",
        "session.run(pooled)",
        "session.run(copies)",
        "with contextlib.suppress(poolkit.NodeError): session.run(failures)",
    ],
)
def test_python_can_exit_while_a_daemon_thread_works(work):
    script = f"""
import contextlib, threading, numpy as np, poolkit
g, a, started = poolkit.Graph(), np.ones(4096), threading.Event()
pooled = poolkit.max_pool(g.constant(a), 2, layout="W")
copies = [g.user_node(np.copy, pooled) for _ in range(4)]
failures = [g.user_node(lambda a: a[9999], pooled) for _ in range(4)]
session = poolkit.Session(g, inter_op_threads=4)
def loop():
    while True:
        {work}
        started.set()
threading.Thread(target=loop, daemon=True).start()
started.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], timeout=120, check=False)
    assert done.returncode == 0


@pytest.mark.parametrize("rewrite", [False, True])
def test_explain(rewrite, tmp_path):
    x = Graph().placeholder("float32", [None, 32, 32], "heat")
    peaks = poolkit.where(poolkit.equal(poolkit.max_pool(x, 3, 1, "same", layout="NHW"), x))
    session, heat = Session(x.graph, rewrite=rewrite), np.zeros((2, 32, 32), np.float32)
    found = session.explain(peaks, {x: heat})
    first, last = found.nodes[0], found.nodes[-1]
    assert (first.name, first.op, first.outputs) == (
        "heat",
        "placeholder",
        (("float32", heat.shape),),
    )
    assert last.outputs == (("int64", (None, 3)),)
    assert last.inputs == (len(found.nodes) - 2,)
    assert [entry.partition(":")[0] for entry in found.rewrites] == ["peaks"] * rewrite
    assert (found.peak_bytes < heat.size) == rewrite
    assert found.has_unknown_sizes
    assert all(node.name in str(found) for node in found.nodes)
    assert found.to_graphviz().startswith("digraph")
    assert found.to_graphviz(tmp_path / "a.dot") == (tmp_path / "a.dot").read_text()
    assert session.explain(peaks).nodes[0].outputs == (("float32", (None, 32, 32)),)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_merging_tells_the_zeros_apart(dtype):
    graph = Graph()
    x = graph.placeholder(dtype, [1, 2, 2])
    fetches = []
    for zero in (0.0, -0.0, 0.0):
        crop = poolkit.crop_and_resize(
            x, [[2, 2, 3, 3]], [0], 1, layout="NHW", extrapolation_value=zero
        )
        fetches += [
            crop,
            graph.constant(zero, dtype),
            poolkit.cast(graph.constant([zero]), dtype),
            poolkit.concat([x[0, 0, :0], [zero]]),
        ]
    session, feeds = Session(graph), {x: np.ones((1, 2, 2), dtype)}
    assert any(rewrite.startswith("merge") for rewrite in session.explain(fetches, feeds).rewrites)
    signs = [np.signbit(result).item() for result in session.run(fetches, feeds)]
    assert signs == [False] * 4 + [True] * 4 + [False] * 4
