"""Sessions on the emulated device: kinds of feeds and results, streams, and users' nodes."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import runtime
from numpy.testing import assert_allclose, assert_array_equal
from stand_ins import KINDS, CuPyArray, JaxArray, OldTensor, Tensor, TorchTensor, values_of

import poolkit
from poolkit import Graph, Session
from samples import CUDA_OPS, POOL, SAMPLES, X, call

EXAMPLES = Path(__file__).parents[4] / "examples"
Y = SAMPLES["max_pool"].expected


@pytest.fixture
def g():
    graph = Graph()
    poolkit.max_pool(graph.placeholder("float32", [None, 1, 2, 4], "x"), **POOL, name="y")
    return graph


@pytest.mark.parametrize("example", ["empty_batch.py", "detection.py"])
def test_the_examples_print_what_they_do_on_the_cpu(example, tmp_path):
    command = [sys.executable, EXAMPLES / example, "--device"]
    printed = subprocess.check_output([*command, "cuda"], cwd=tmp_path)
    assert printed == subprocess.check_output([*command, "cpu"], cwd=tmp_path) != b""


@pytest.mark.parametrize("op", CUDA_OPS)
@pytest.mark.parametrize("form", [np.asarray, TorchTensor.of])
def test_every_op(op, form):
    arrays, _, expected, _ = SAMPLES[op]
    g = Graph()
    y = call(op, **{name: g.placeholder(a.dtype, a.shape, name) for name, a in arrays.items()})
    feeds = {name: form(array) for name, array in arrays.items()}
    result = Session(g, device="cuda").run(y, feeds)
    assert type(result) is type(form(X))
    assert_allclose(result if form is np.asarray else result.numpy(), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("batch", [1, 0])
def test_results_are_of_the_feeds_kind(g, kind, batch):
    fetches = ["y", poolkit.where(poolkit.greater(g["y"], 4))]
    y, found = Session(g, device="cuda").run(fetches, {"x": kind.of(X[:batch])})
    assert type(y) is type(found) is (poolkit.CudaTensor if kind in (Tensor, OldTensor) else kind)
    assert_array_equal(values_of(y), Y[:batch], strict=True)
    assert_array_equal(values_of(found), np.zeros((batch, 4), np.int64), strict=True)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, bool, np.complex128])
def test_dtypes_and_strides(dtype):
    array = X.astype(dtype)
    x = Graph().placeholder(array.dtype, array.shape)
    result = Session(x.graph, device="cuda").run(x, {x: TorchTensor.of(array)[..., ::-1]})
    assert_array_equal(result.numpy(), array[..., ::-1], strict=True)


def test_a_run_follows_the_stream_of_every_feed_and_has_finished_when_it_returns():
    g = Graph()
    forms = [TorchTensor.of, CuPyArray.of, JaxArray.of, np.asarray, np.ndarray.tolist]
    feeds = {g.placeholder("float32", X.shape): form(X * n) for n, form in enumerate(forms)}
    result = Session(g, device="cuda").run(poolkit.concat(g.inputs), feeds)
    assert not runtime.is_busy(TorchTensor.stream)
    assert_array_equal(result.memory, np.concatenate([X * n for n in range(5)]))


def test_results_come_to_the_host_if_the_first_feed_is_there(g):
    other = g.placeholder("float32", [])
    result = Session(g, device="cuda").run("y", {other: np.float32(0), "x": TorchTensor.of(X)})
    assert_array_equal(result, Y, strict=True)


def test_jax_is_not_handed_integers_that_it_would_cut(g, monkeypatch):
    monkeypatch.setattr(JaxArray, "x64", False)
    session, feeds = Session(g, device="cuda"), {"x": JaxArray.of(X)}
    assert session.run(g.constant([-(2**31)]), feeds).numpy().tolist() == [-(2**31)]
    with pytest.raises(poolkit.UnsupportedError, match="need int64"):
        session.run(g.constant([-(2**31) - 1]), feeds)


def test_a_cuda_tensor_needs_a_session_on_its_device(g):
    with pytest.raises(poolkit.InvalidArgumentError, match=r"node 'x'.*cuda:0"):
        Session(g).run("y", {"x": TorchTensor.of(X)})
    with pytest.raises(poolkit.PoolkitError, match=r"constant: .*cuda:0"):
        poolkit.equal(g["x"], TorchTensor.of(X))


def test_a_run_is_refused_under_capture_and_leaves_it_intact(g):
    session, x = Session(g, device="cuda"), TorchTensor.of(X)
    other = {g.placeholder("float32", X.shape): CuPyArray.of(X)}
    with runtime.capture(TorchTensor.stream) as replay:
        for feeds in ({"x": x}, {"x": x, **other}, {**other, "x": x}):
            with pytest.raises(poolkit.UnsupportedError, match="captured"):
                session.run("y", feeds)
        y = poolkit.max_pool(x, **POOL)
    replay()
    assert_array_equal(y.numpy(), Y)


def test_a_users_node_gets_numpy_arrays_and_its_exception_spoils_no_later_run(g):
    def invert(array):
        with np.errstate(divide="raise"):
            return 1 / array

    y, session = g.user_node(invert, g["y"]), Session(g, device="cuda")
    with pytest.raises(poolkit.NodeError, match="FloatingPointError"):
        session.run(y, {"x": TorchTensor.of(0 * X)})
    assert_array_equal(session.run(y, {"x": TorchTensor.of(X)}).numpy(), 1 / Y)


@pytest.mark.parametrize(
    "form", [TorchTensor.of, lambda a: CuPyArray.of(np.asfortranarray(a)), np.asfortranarray]
)
def test_a_users_node_on_the_device(g, form):
    kept = []

    def negate(tensor):
        kept.append(tensor)
        return form(-values_of(tensor))

    y = poolkit.min_pool(g.user_node(negate, g["x"], on_device=True), **POOL)
    with Session(g, device="cuda") as session:
        assert_array_equal(session.run(y, {"x": X}), -Y, strict=True)
        assert_array_equal(session.run(y, {"x": 2 * X}), -2 * Y, strict=True)
    assert (type(kept[0]), kept[0].shape, kept[0].dtype) == (poolkit.CudaTensor, X.shape, "float32")
    assert_array_equal(values_of(kept[0]), X)
