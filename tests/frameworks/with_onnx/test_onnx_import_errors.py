"""What the importer says about models that it cannot import, and about files that are no models."""

import contextlib
import subprocess
import sys

import numpy as np
import onnx
import pytest

import poolkit
from onnx_models import normal, parse
from poolkit import InvalidArgumentError, UnsupportedError
from poolkit.onnx import load

GOOD = """(float[N, 4, 6, 6] x) => (float[N, 2] y, int64[4, M] z)
    <int64[2] i = {0, -1}, int64[2] s = {0, -1}> {
    p, q = MaxPool<kernel_shape = [2, 2], strides = [2, 2], auto_pad = "VALID">(x)
    u = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, q)
    d = DepthToSpace<blocksize = 2, mode = "CRD">(u)
    f = Reshape(d, s)
    y = Gather<axis = 1>(f, i)
    b = Cast<to = 9>(d)
    z = NonZero(b)
}"""


def failure(kind, source, **options):
    with pytest.raises(kind) as caught:
        load(source, **options)
    assert caught.value.op == "onnx.load"
    return caught.value


def refusals(source, **options):
    _, *lines = str(failure(UnsupportedError, source, **options)).splitlines()
    return [line.strip() for line in lines]


def test_one_error_lists_every_unsupported_node():
    model = parse("""(float[N, 3, 8, 8] x, float[4, 3, 1, 1] w) => (y, z) {
        [stem] a = Conv(x, w)
        [fine] b = MaxPool<kernel_shape = [2, 2]>(a)
        c = Tanh(b)
        [narrow] z = Cast<to = 17>(c)
        [own] d = example.MaxPool(c)
        [also_fine] e = Flatten(d)
        [deep] y = AveragePool<kernel_shape = [1, 1, 1, 1]>(e) }""")
    assert refusals(model) == [
        "node 'stem' (Conv): poolkit has no such op",
        "node 'Tanh_2' (Tanh): poolkit has no such op",
        "node 'narrow' (Cast): graphs have no element type float8e4m3fn",
        "node 'own' (example.MaxPool): poolkit has no op of the domain 'example'",
        "node 'deep' (AveragePool): pools have at most 3 spatial axes, and this has 4",
        "output 'z': graphs have no element type float8e4m3fn",
    ]
    assert failure(UnsupportedError, model).node == "stem"


def test_a_node_after_an_unsupported_one_is_judged_by_its_inferred_input():
    model = parse("(float[N, 1] x) => (y) { a = Tanh(x)  y = Squeeze(a) }")
    first, second = refusals(model)
    assert "Tanh" in first
    assert second.startswith("node 'Squeeze_1' (Squeeze): the result's rank is unknown")


def test_a_real_network_has_all_its_other_ops_listed():
    model = onnx.load(f"{onnx.__path__[0]}/backend/test/data/light/light_resnet50.onnx")
    ours = ("MaxPool", "AveragePool", "Reshape", "ConstantOfShape", "Relu")
    expected = [node.op_type for node in model.graph.node if node.op_type not in ours]
    assert [line.partition("(")[2].partition(")")[0] for line in refusals(model)] == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(float[] x) => (y) { y = Identity(x) }", "input 'x': its rank is unknown"),
        ("(float[1,1,1,1,1,1,1,1,1] x) => (y) { y = Identity(x) }", "at most 8 axes"),
        ("(float[6] x, int64[9] s) => (y) { y = Reshape(x, s) }", "at most 8 axes"),
        ("(float[6] x, int64[8] s) => (y) { y = Unsqueeze(x, s) }", "at most 8 axes"),
        ("(int64[1,1,1,1,1] x) => (y) { y = Gather(x, x) }", "at most 8 axes"),
        ("(string[2] x) => (y) { y = Equal(x, x) }", "no element type string"),
        ("(seq(float[2]) x) => (y) { y = Identity(x) }", "no sequence"),
        ('() => (y) { y = Constant<value_string = "a">() }', "no element type string"),
        ("(float[6] x, int64[K] s) => (y) { y = Reshape(x, s) }", "rank is unknown"),
        ("(float[6] x, int64[K] s) => (y) { y = Slice(x, s, s) }", "number of axes"),
        ("(float[6] x) => (y) { y = Flatten<order = 1>(x) }", "no attribute 'order'"),
        ("(int32[1, 1, 2] x) => (y) { y = GlobalLpPool(x) }", "int32"),
        ("(int32[2] x) => (y) { y = ReduceMean(x) }", "how a mean of integers is rounded"),
        ("(float[2] x, int64[K] s) => (y) { y = Expand(x, s) }", "rank is unknown"),
        ("(float[2] x, int64[1, K] i) => (y) { y = GatherND(x, i) }", "rank is unknown"),
    ],
)
def test_unsupported(text, reason):
    assert reason in refusals(parse(text))[0]


def test_an_opset_from_the_future():
    (line,) = refusals(parse("(float[2] x) => (y) { y = Identity(x) }", 999))
    assert "opset 999 is newer" in line


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("MaxPool(x)", "kernel_shape is missing"),
        ("MaxPool<kernel_shape = 2>(x)", "kernel_shape must be INTS but is INT"),
        ("MaxPool<kernel_shape = [2, 0]>(x)", "window for dimension 3 must be positive"),
        ("MaxPool<kernel_shape = [2]>(x)", "layout"),
        ("MaxPool<kernel_shape = [2, 2], strides = [2]>(x)", "strides must have 2 values"),
        ("MaxPool<kernel_shape = [2, 2], pads = [1, 1]>(x)", "pads must have 4 values"),
        ("MaxPool<kernel_shape = [2, 2], storage_order = 2>(x)", "storage_order must be 0 or 1"),
        ('MaxPool<kernel_shape = [2, 2], auto_pad = "SAME">(x)', "auto_pad must be"),
        ('LpPool<kernel_shape = [2, 2], auto_pad = "VALID", pads = [1, 1, 1, 1]>(x)', "combined"),
        ("MaxUnpool<kernel_shape = [2, 2]>(x, i)", "I must have the shape"),
        ("DepthToSpace<blocksize = 3>(x)", "block"),
        ("Equal(x)", "number of inputs must be at least 2"),
        ("Equal(x, i)", "int64"),
        ("Equal(x, nothing)", "nothing before it defines its input 'nothing'"),
        ("Gather<axis = 4>(x, i)", "axis must be in [-4, 4)"),
        ("Reshape(x, i)", "shape"),
        ("Reshape(x, x)", "must be a vector of int32 or int64"),
        ("Squeeze(x, i)", "must be 1 but is 6"),
        ("Transpose<perm = [0, 1, 1, 2]>(x)", "axes"),
        ("Flatten<axis = 5>(x)", "axis must be in [-4, 4]"),
        ("Add(x, i)", "must have one type but are float32 and int64"),
        ("Where(x, x, x)", "must be bool but is float32"),
        ("Not(x)", "must be bool but is float32"),
        ("Clip(x, x)", "min must be a scalar"),
        ("Expand(x, i)", "no negative extent"),
        ("Pad(x, i)", "pads must have 8 values"),
        ('Pad<mode = "mirror">(x, i)', "mode must be"),
        ("Split<axis = 1>(x, i)", "an extent of 4 cannot be split"),
        ("ArgMax<axis = 4>(x)", "axis must be in [-4, 4)"),
        ("GatherND<batch_dims = 1>(x, i)", "batch_dims must be in [0, 1)"),
        ("ScatterND(x, i, x)", "updates must have the shape"),
        ("MaxRoiPool<pooled_shape = [2, 2]>(x, x)", "rois must have the shape"),
    ],
)
def test_a_wrong_node_is_named(node, message):
    text = f"(float[N, 4, 6, 6] x) => (y) <int64[1] i = {{-2}}> {{ [culprit] y = {node} }}"
    error = failure(InvalidArgumentError, parse(text))
    assert error.node == "culprit"
    assert str(error).startswith("onnx.load: node 'culprit' (")
    assert message in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[2] x) => (y) { z = Identity(x) }", "nothing defines the output 'y'"),
        ("(float[2] x) => (x) { x = Identity(x) }", "'x' is defined twice"),
        ("(float[2] x, float[2] x) => (y) { y = Identity(x) }", "'x' occurs twice"),
        ("(float[2] x) => (y) { y = Identity(z)  z = Identity(y) }", "nothing before it"),
        ("(float[2] x) => (int32[2] y) { y = Identity(x) }", "declared as int32 but is float32"),
        ("() => (y) <float[3] y = {1, 2}> {}", "does not make a tensor of shape [3]"),
    ],
)
def test_a_malformed_graph(text, message):
    assert message in str(failure(InvalidArgumentError, parse(text)))


@pytest.mark.parametrize("index", [3, -4])
def test_an_error_in_a_run_names_the_node_and_spares_the_next_run(index):
    graph = load(parse("(float[N] x, int64[1] i) => (y) { [pick] y = Gather(x, i) }"))
    session, x = poolkit.Session(graph), normal(3)
    with pytest.raises(InvalidArgumentError, match=str(index)) as caught:
        session.run("y", {"x": x, "i": np.int64([index])})
    assert caught.value.node == "pick/gather"
    assert session.run("y", {"x": x, "i": np.int64([-3])}).tolist() == [x[0]]


@pytest.mark.parametrize("content", [b"", b"not a model\n", b"PK\x03\x04" + bytes(range(256))])
@pytest.mark.parametrize("name", ["model.onnx", "model.json", "model.txtpb"])
def test_a_file_that_is_no_model(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    failure(InvalidArgumentError, tmp_path / name)


def test_a_file_that_cannot_be_read(tmp_path):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent.onnx")
    with pytest.raises(IsADirectoryError):
        load(tmp_path)


def test_a_truncated_model():
    model = parse(GOOD)
    del model.opset_import[1:]  # Or the model would be whole without its last field.
    data = model.SerializeToString()
    for length in range(len(data)):
        failure(InvalidArgumentError, data[:length])


def test_a_damaged_model_loads_or_is_one_of_our_errors():
    data, random = parse(GOOD).SerializeToString(), np.random.default_rng(0)
    load(data)
    for _ in range(3000):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] ^= 1 << random.integers(8)
        with contextlib.suppress(InvalidArgumentError, UnsupportedError):
            load(damaged)


@pytest.mark.parametrize("source", [None, 3, onnx.GraphProto()])
def test_an_argument_of_another_type(source):
    assert failure(InvalidArgumentError, source).argument == "path_or_model"


def test_wrong_custom_functions():
    model = parse("(float[2] x) => (y) { y = Tanh(x) }")
    assert failure(InvalidArgumentError, model, custom={"Tanh": 1}).argument == "custom"
    for function, message in [
        (lambda _: np.zeros(2), "must return values of the graph"),
        (lambda _: poolkit.Graph().constant(np.zeros(2)), "values of the graph"),
        (lambda node: node.inputs * 2, "the number of outputs is 1"),
    ]:
        assert message in str(failure(InvalidArgumentError, model, custom={"Tanh": function}))


def test_a_custom_function_is_for_one_domain():
    model = parse("(float[2] x) => (y) { y = example.Tanh(x) }")
    assert len(refusals(model, custom={"Tanh": lambda node: node.inputs})) == 1


def test_without_the_onnx_package():
    program = """
import sys
sys.modules["onnx"] = None
import poolkit.onnx
try:
    poolkit.onnx.load("model.onnx")
except ImportError as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"pip install onnx" in result.stdout
