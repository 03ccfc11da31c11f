"""Imported models against ONNX Runtime, with dynamic and empty batches."""

import itertools

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx.helper import make_node

import geometry
import poolkit
import poolkit.onnx
from onnx_models import assemble, assert_same, check, normal, parse, run, run_onnx_runtime

ALL_AXES = range(8)
UNKNOWN = [(), (0,), ALL_AXES]
HUGE = 2**63 - 1

PEAKS = """(float[N, 3, 16, 20] x) => (int64[4, M] peaks) {
    top = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)
    mask = Equal(top, x)
    peaks = NonZero(mask)
}"""
HIGH_PEAKS = """(float[N, 3, H, W] x) => (int64[4, M] peaks) <float threshold = {1.5}> {
    top, unused = MaxPool<kernel_shape = [3, 3], auto_pad = "SAME_UPPER">(x)
    is_top = Equal(x, top)
    is_high = Less(threshold, x)
    mask = And(is_high, is_top)
    peaks = NonZero(mask)
}"""
DETECTOR = """(float[N, 4, 12, 12] image, float[B] scores, float[B, 4] boxes, int64[B] owners)
    => (float[K, 16] features) <float threshold = {0.5}, int64[1] zero = {0}> {
    high = Greater(scores, threshold)
    found = NonZero(high)
    kept = Squeeze(found, zero)
    kept_boxes = Gather(boxes, kept)
    kept_owners = Gather(owners, kept)
    crops = RoiAlign<output_height = 4, output_width = 4>(image, kept_boxes, kept_owners)
    folded = SpaceToDepth<blocksize = 2>(crops)
    pooled = GlobalMaxPool(folded)
    features = Flatten(pooled)
}"""


def window_problem(seed):
    x, options = geometry.pooling(seed)
    random = np.random.default_rng(seed)
    window = np.array(options["window"])
    return x, {
        "kernel_shape": options["window"],
        "strides": options["strides"],
        "pads": [*options["padding"], *random.integers(0, window // 2 + 1).tolist()],
        "dilations": options["dilation"],
        "ceil_mode": seed % 2,
    }


def rewrites(model, feeds):
    graph = poolkit.onnx.load(model)
    found = poolkit.Session(graph).explain(list(graph.outputs), feeds).rewrites
    return [rewrite.partition(":")[0] for rewrite in found]


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("seed", range(60))
def test_max_pool_with_indices(seed, storage_order):
    x, attributes = window_problem(seed)
    node = make_node("MaxPool", ["x"], ["y", "i"], storage_order=storage_order, **attributes)
    check(assemble([node], {"x": x}, "yi", unknown=UNKNOWN[seed % 3]), {"x": x})


def test_column_major_indices_of_many_planes():
    x = np.random.default_rng(0).random((8, 2048, 2, 2), np.float32)
    node = make_node("MaxPool", ["x"], ["y", "i"], storage_order=1, kernel_shape=[2, 2])
    check(assemble([node], {"x": x}, "yi", unknown=UNKNOWN[0]), {"x": x})


@pytest.mark.parametrize("op", ["AveragePool", "LpPool"])
@pytest.mark.parametrize("seed", range(60))
def test_summing_pools(seed, op):
    x, attributes = window_problem(seed)
    attributes |= {"p": 1 + seed % 4} if op == "LpPool" else {"count_include_pad": seed // 2 % 2}
    node = make_node(op, ["x"], ["y"], **attributes)
    check(assemble([node], {"x": x}, "y", unknown=UNKNOWN[seed % 3]), {"x": x}, 1e-5)


@pytest.mark.parametrize("auto_pad", ["VALID", "SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_auto_pad(op, auto_pad):
    feeds = {"x": normal(2, 3, 9, 10)}
    node = make_node(op, ["x"], ["y"], kernel_shape=[4, 3], strides=[2, 2], auto_pad=auto_pad)
    check(assemble([node], feeds, "y", unknown=ALL_AXES), feeds, 1e-6)


def test_ceil_mode_drops_windows_that_start_in_the_last_padding():
    """ONNX Runtime refuses so much padding, so this follows the op's description."""
    model = parse("""(float[1, 1, 3] x) => (y) {
        y = MaxPool<kernel_shape = [2], pads = [0, 4], ceil_mode = 1>(x) }""")
    assert run(model, {"x": np.float32([[[1, 3, 2]]])})[0].tolist() == [[[3, 3, 2]]]


def test_an_average_never_counts_the_overhang():
    model = parse("""(float[1, 1, 4] x) => (y) {
        y = AveragePool<kernel_shape = [3], strides = [2], ceil_mode = 1, count_include_pad = 1>(x)
    }""")
    assert check(model, {"x": np.ones((1, 1, 4), np.float32)})[0].tolist() == [[[1, 1]]]


@pytest.mark.parametrize(
    ("attributes", "described", "theirs"),
    [
        ('auto_pad = "VALID", strides = [2], ceil_mode = 1', 3, 4),
        ('auto_pad = "SAME_UPPER", dilations = [2]', 8, 6),
    ],
)
def test_difference_onnx_runtime_departs_from_the_extents_of_auto_pad(
    attributes, described, theirs
):
    model = parse(f"(float[1, 1, W] x) => (y) {{ y = MaxPool<kernel_shape=[3], {attributes}>(x) }}")
    feeds = {"x": normal(1, 1, 8)}
    assert run(model, feeds)[0].size == described
    assert run_onnx_runtime(model, feeds)[0].size == theirs


@pytest.mark.parametrize("unknown", UNKNOWN)
@pytest.mark.parametrize("output_shape", ["none", "stored", "computed"])
def test_unpooling_undoes_pooling(output_shape, unknown):
    """An odd extent leaves a row and a column that only an output shape brings back."""
    x = normal(2, 3, 6, 8) if output_shape == "none" else normal(2, 3, 7, 9)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [make_node("MaxPool", ["x"], ["y", "i"], **window)]
    constants = {"shape": np.int64(x.shape)} if output_shape == "stored" else {}
    if output_shape == "computed":
        nodes.append(make_node("Shape", ["x"], ["shape"]))
    inputs = ["y", "i"] if output_shape == "none" else ["y", "i", "shape"]
    nodes.append(make_node("MaxUnpool", inputs, ["z"], **window))
    model = assemble(nodes, {"x": x}, "z", constants=constants, unknown=unknown)
    (z,) = check(model, {"x": x})
    assert_array_equal(z[z != 0], x[z != 0])
    if unknown and not constants:
        assert run(model, {"x": x[:0]})[0].shape == x[:0].shape


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("seed", range(8))
def test_roi_align(seed, opset):
    """The default shift changed in version 16."""
    random = np.random.default_rng(seed)
    x = geometry.images(random)
    boxes, owners = geometry.boxes(random, len(x), mirrored=False)
    feeds = {"x": x, "boxes": boxes * np.float32(2 * x.shape[:1:-1]) * 2, "owners": owners}
    options = {"mode": ("avg", "max")[seed % 2], "sampling_ratio": seed % 3, "spatial_scale": 0.5}
    node = make_node("RoiAlign", feeds, ["y"], output_height=3, output_width=2, **options)
    check(assemble([node], feeds, "y", opset=opset), feeds, 1e-4)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32"])
@pytest.mark.parametrize("shape", [(7,), (3, 4), (2, 0, 3), (2, 1, 3, 4)])
def test_non_zero(shape, dtype):
    feeds = {"x": np.random.default_rng(0).integers(0, 2, shape).astype(dtype)}
    check(assemble([make_node("NonZero", ["x"], ["y"])], feeds, "y"), feeds)


@pytest.mark.parametrize("unknown", UNKNOWN)
@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("indices", [np.array(-1), np.int32([[0, -3], [2, -1]]), np.int64([])])
def test_gather_counts_negative_indices_from_the_end(indices, stored, unknown):
    feeds, constants = {"x": normal(3, 4)}, {}
    (constants if stored else feeds)["i"] = indices
    for axis in (0, -1):
        node = make_node("Gather", ["x", "i"], ["y"], axis=axis)
        check(assemble([node], feeds, "y", constants=constants, unknown=unknown), feeds)


@pytest.mark.parametrize("form", ["stored", "fed", "stored, unknown extent"])
@pytest.mark.parametrize("step", [-HUGE, -2, -1, 1, 3])
def test_slice_clamps(step, form):
    for start, end in itertools.product([-HUGE, -6, -5, -1, 0, 2, 5, HUGE], [-HUGE, -6, -1, 0, 9]):
        feeds, constants = {"x": normal(2, 5)}, {}
        bounds = {"start": start, "end": end, "axis": -1, "step": step}
        (feeds if form == "fed" else constants).update({k: np.int64([bounds[k]]) for k in bounds})
        node = make_node("Slice", ["x", *bounds], ["y"])
        unknown = (1,) if "unknown" in form else ()
        check(assemble([node], feeds, "y", constants=constants, unknown=unknown), feeds)


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (9, "Slice<starts = [1, -3], ends = [9, -1], axes = [0, 3]>(x)"),
        (11, "Squeeze<axes = [1]>(x)"),
        (11, "Unsqueeze<axes = [-1, 1]>(x)"),
        (7, "MaxPool<kernel_shape = [2, 3]>(x)"),
        (7, "AveragePool<kernel_shape = [2, 2], pads = [1, 0, 0, 1]>(x)"),
        (7, "GlobalLpPool<p = 3>(x)"),
        (7, "SpaceToDepth<blocksize = 2>(x)"),
        (9, "Flatten<axis = 2>(x)"),
    ],
)
def test_earlier_versions(opset, node):
    model = parse(f"(float[N, 1, 4, 6] x) => (y) {{ y = {node} }}", opset)
    check(model, {"x": normal(3, 1, 4, 6)}, 1e-6)


def test_broadcasting_from_an_axis_before_version_7():
    text = "(float[N, 3, 4] a, float[3] b) => (y) { y = Greater<broadcast = 1, axis = 1>(a, b) }"
    a, b = normal(2, 3, 4), normal(3, seed=1)
    assert_same(run(parse(text, 6), {"a": a, "b": b}), [a > b[:, None]])


def random_step(random, x):
    """An op, attributes and stored arguments that take a tensor like `x`, of rank 4, to another."""
    _, channels, height, width = x.shape
    window = random.integers(1, np.minimum(x.shape[2:], 3) + 1)
    pool = {
        "kernel_shape": window.tolist(),
        "strides": random.integers(1, 3, 2).tolist(),
        "pads": random.integers(0, np.tile(window, 2)).tolist(),
    }
    axis, step = random.integers(1, 4), random.choice([-2, -1, 2])
    steps = [
        ("MaxPool", pool, []),
        ("AveragePool", pool, []),
        ("LpPool", pool, []),
        ("Transpose", {"perm": [0, *(1 + random.permutation(3)).tolist()]}, []),
        ("Concat", {"axis": int(axis)}, []),
        ("Reshape", {}, [[0, height, -1, channels]]),
        ("Slice", {}, [[0 if step > 0 else -1], [99 * np.sign(step)], [axis], [step]]),
        ("Gather", {"axis": int(axis)}, [random.integers(-x.shape[axis], x.shape[axis], 4)]),
    ]
    if channels % 4 == 0:
        mode = ("DCR", "CRD")[random.integers(2)]
        steps += [("DepthToSpace", {"blocksize": 2, "mode": mode}, [])] * 2
    if height % 2 == width % 2 == 0:
        steps += [("SpaceToDepth", {"blocksize": 2}, [])] * 2
    return steps[random.integers(len(steps))]


@pytest.mark.parametrize("seed", range(80))
def test_random_models(seed):
    """One session takes each batch. ONNX Runtime fails on some empty ones, so it gets none."""
    random = np.random.default_rng(seed)
    latest = x = normal(3, 4, 12, 8, seed=seed)
    nodes, constants = [], {}
    for i in range(6):
        op, attributes, arguments = random_step(random, latest)
        stored = {f"c{i}_{j}": np.int64(argument) for j, argument in enumerate(arguments)}
        constants |= stored
        inputs = [f"t{i}"] * (2 if op == "Concat" else 1) + list(stored)
        nodes.append(make_node(op, inputs, [f"t{i + 1}"], **attributes))
        outputs = sorted({f"t{i + 1}", f"t{i // 2 + 1}"})
        model = assemble(
            nodes, {"t0": x}, outputs, constants=constants, unknown=UNKNOWN[1 + seed % 2]
        )
        *_, latest = expected = run_onnx_runtime(model, {"t0": x})
    session = poolkit.Session(poolkit.onnx.load(model))
    for batch in (3, 0, 1, 3):
        assert_same(session.run(outputs, {"t0": x[:batch]}), [y[:batch] for y in expected], 1e-4)


@pytest.mark.parametrize("text", [PEAKS, HIGH_PEAKS], ids=["all", "high"])
def test_peaks_are_found_in_one_pass(text):
    model, x = parse(text), normal(2, 3, 16, 20)
    assert "peaks" in rewrites(model, {"x": x})
    assert check(model, {"x": x})[0].size
    assert run(model, {"x": x[:0]})[0].shape == (4, 0)


def test_a_pyramid_becomes_a_cascade():
    model = parse("""(float[N, 8, 20, 20] x) => (y) {
        a = MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(x)
        b = MaxPool<kernel_shape = [9, 9], pads = [4, 4, 4, 4]>(x)
        c = MaxPool<kernel_shape = [13, 13], pads = [6, 6, 6, 6]>(x)
        y = Concat<axis = 1>(x, a, b, c) }""")
    feeds = {"x": normal(2, 8, 20, 20)}
    assert "cascade" in rewrites(model, feeds)
    check(model, feeds)


def test_frames_with_and_without_boxes():
    model = parse(DETECTOR)
    graph = poolkit.onnx.load(model)
    assert graph["features"].shape == (None, 16)
    session, random = poolkit.Session(graph), np.random.default_rng(0)
    for scores in ([0.9, 0.1, 0.7], [0.2, 0.3], [], [0.6]):
        corners = np.sort(random.uniform(0, 12, (len(scores), 2, 2)), axis=1)
        feeds = {
            "image": normal(2, 4, 12, 12),
            "scores": np.float32(scores),
            "boxes": np.float32(corners.reshape(-1, 4)),
            "owners": random.integers(0, 2, len(scores)),
        }
        features = session.run("features", feeds)
        assert features.shape == (sum(score > 0.5 for score in scores), 16)
        if len(features):
            assert_same([features], run_onnx_runtime(model, feeds), 1e-5)


@pytest.mark.parametrize("shape", ["N, 3, 4, 6", "N, C, H, W"])
@pytest.mark.parametrize(
    "body",
    [
        "y, i = MaxPool<kernel_shape = [2, 2]>(x)",
        "i, y = MaxPool<kernel_shape = [2, 2], storage_order = 1>(x)",
        "y = GlobalAveragePool(x)",
        "y = GlobalLpPool(x)",
        "y = Flatten(x)",
        "wide = Unsqueeze(x, one)  y = Squeeze(wide, one)",
        # What exporters write for x.view(x.size(0), -1).
        """shape = Shape(x)  n = Gather(shape, zero)  axes = Constant<value_ints = [0]>()
           ns = Unsqueeze(n, axes)  flat = Concat<axis = 0>(ns, rest)  y = Reshape(x, flat)""",
    ],
)
def test_an_empty_batch_keeps_the_other_extents(body, shape):
    stored = "<int64 zero = {0}, int64[1] one = {1}, int64[1] rest = {-1}>"
    model, x = parse(f"(float[{shape}] x) => (y) {stored} {{ {body} }}"), normal(2, 3, 4, 6)
    (y,) = check(model, {"x": x}, 1e-6)
    assert_same(run(model, {"x": x[:0]}), [y[:0]])


def test_inputs_and_outputs_keep_their_names_and_order():
    model = parse("""(float[N, 1, 4] "in:0", int32[2] ignored, float[1] old)
        => ("pool/max_pool", "in:0", copy, old) <float[1] old = {7}> {
        [pool] y = MaxPool<kernel_shape = [2]>("in:0")
        "pool/max_pool" = Flatten(y)
        copy = Identity("in:0") }""")
    graph, x = poolkit.onnx.load(model), np.float32([[[1, 3, 2, 0]]])
    described = [(value.name, value.dtype, value.shape) for value in graph.inputs]
    assert described == [("in:0", "float32", (None, 1, 4)), ("ignored", "int32", (2,))]
    assert list(graph.outputs) == ["pool/max_pool", "in:0", "copy", "old"]
    assert_same(run(model, {"in:0": x}), [np.float32([[3, 3, 2]]), x, x, np.float32([7])])


def test_an_output_that_is_listed_twice():
    model = parse("(float[N, 1, 4] x) => (y, x, y, x) { y = MaxPool<kernel_shape = [2]>(x) }")
    graph, feeds = poolkit.onnx.load(model), {"x": normal(2, 1, 4)}
    assert list(graph.outputs) == ["y", "x"]
    listed = [entry.name for entry in model.graph.output]
    assert_same(poolkit.Session(graph).run(listed, feeds), run_onnx_runtime(model, feeds))


def test_each_source_of_a_model(tmp_path):
    model, feeds = parse(HIGH_PEAKS), {"x": normal(1, 3, 8, 8)}
    expected, before = run_onnx_runtime(model, feeds), model.SerializeToString()
    path = tmp_path / "modèle 1.onnx"
    path.write_bytes(before)
    for source in (model, path, str(path), before, bytearray(before), memoryview(before)):
        assert_same(run(source, feeds), expected)
    assert model.SerializeToString() == before


def test_data_in_a_file_beside_the_model(tmp_path):
    table, path = normal(50, 8), tmp_path / "model.onnx"
    feeds = {"i": np.int64([3, 49])}
    model = assemble([make_node("Gather", "ti", "y")], feeds, "y", constants={"t": table})
    onnx.save(model, path, save_as_external_data=True, location="table.bin")
    assert_same(run(path, feeds), [table[[3, 49]]])
    with pytest.raises(poolkit.InvalidArgumentError, match=r"'t'.*load the model by its path"):
        poolkit.onnx.load(path.read_bytes())
    (tmp_path / "table.bin").unlink()
    with pytest.raises(poolkit.InvalidArgumentError, match=r"table\.bin"):
        poolkit.onnx.load(path)


def test_custom_ops():
    def leaky_relu(node):
        alpha = node.attributes["alpha"]
        return node.graph.user_node(lambda x: np.where(x < 0, alpha * x, x), node.inputs)

    def extremes(node):
        x, omitted, _ = node.inputs
        assert (omitted, node.attributes, node.output_count) == (None, {"layout": "NCW"}, 2)
        assert [node.constant(position) for position in (0, 1, 3)] == [None] * 3
        pools = poolkit.min_pool, poolkit.max_pool
        return [pool(x, node.constant(2).tolist(), **node.attributes) for pool in pools]

    model = parse("""(float[N, 1, 4] x) => (low, high) {
        y = LeakyRelu<alpha = 0.5>(x)
        window = Constant<value_ints = [2]>()
        low, high = example.Extremes<layout = "NCW">(y, "", window) }""")
    graph = poolkit.onnx.load(model, custom={"LeakyRelu": leaky_relu, "example.Extremes": extremes})
    results = poolkit.Session(graph).run(["low", "high"], {"x": np.float32([[[-2, 4, 1, -6]]])})
    assert [result.tolist() for result in results] == [[[[-1, -3]]], [[[4, 1]]]]


def test_a_custom_op_is_told_the_version_of_its_domain():
    model = parse("(float[2] x) => (z) { y = Relu(x)  z = example.Same(y) }")
    seen = []

    def same(node):
        seen.append(node.opset)
        return node.inputs

    poolkit.onnx.load(model, custom={"Relu": same, "example.Same": same})
    versions = {entry.domain: entry.version for entry in model.opset_import}
    assert seen == [versions[""], versions["example"]]


def test_gradients_pass_through_an_imported_model():
    graph = poolkit.onnx.load(
        parse("""(float[N, 2, 4] x) => (z) {
        y, i = MaxPool<kernel_shape = [2], strides = [2]>(x)
        z = MaxUnpool<kernel_shape = [2], strides = [2]>(y, i) }""")
    )
    (dx,) = poolkit.gradients([graph["z"]], [graph["x"]])
    z, gradient = poolkit.Session(graph).run([graph["z"], dx], {"x": normal(3, 2, 4)})
    assert_array_equal(gradient, z != 0)
