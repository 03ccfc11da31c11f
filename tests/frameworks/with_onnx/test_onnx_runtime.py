"""poolkit against ONNX Runtime, and where the two differ."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import make_node

import geometry
import poolkit
from onnx_models import assemble


def run_node(op, *inputs, outputs=1, **attributes):
    feeds = {f"x{i}": array for i, array in enumerate(inputs)}
    names = [f"y{i}" for i in range(outputs)]
    node = make_node(op, list(feeds), names, **attributes)
    model = assemble([node], feeds, names, unknown=range(8), opset=19)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    return results if outputs > 1 else results[0]


def problem(seed):
    """An input, poolkit's options and ONNX's attributes."""
    x, options = geometry.pooling(seed)
    options["ceil_mode"] = seed % 2 == 1
    attributes = {
        "kernel_shape": options["window"],
        "strides": options["strides"],
        "pads": options["padding"] * 2,
        "dilations": options["dilation"],
        "ceil_mode": options["ceil_mode"],
    }
    return x, options, attributes


@pytest.mark.parametrize("seed", range(100))
@pytest.mark.parametrize(("op", "node"), [("max_pool", "MaxPool"), ("avg_pool", "AveragePool")])
def test_pools(op, node, seed):
    x, options, attributes = problem(seed)
    if op == "avg_pool":
        options["count_include_pad"] = attributes["count_include_pad"] = seed % 4 < 2
    plan = poolkit.plan(op, x.shape, x.dtype, **options)
    tolerance = 1e-5 if op == "avg_pool" else 0
    assert_allclose(plan(x), run_node(node, x, **attributes), 0, tolerance, err_msg=str(plan))


@pytest.mark.parametrize("block", [1, 2, 3, 5])
def test_rearrangements(block):
    x = np.random.default_rng(block).standard_normal(
        (2, 3 * block**2, 2 * block, 7 * block), np.float32
    )
    for mode in ("DCR", "CRD"):
        expected = run_node("DepthToSpace", x, blocksize=block, mode=mode)
        assert_array_equal(poolkit.depth_to_space(x, block, layout="NCHW", mode=mode), expected)
    expected = run_node("SpaceToDepth", x, blocksize=block)
    assert_array_equal(poolkit.space_to_depth(x, block, layout="NCHW"), expected)


@pytest.mark.parametrize("seed", range(60))
def test_quantized_max_pool(seed):
    x, options, attributes = problem(seed)
    x = geometry.values(np.random.default_rng(seed), x.shape, ("uint8", "int8")[seed % 4 // 2])
    plan = poolkit.plan("max_pool", x.shape, x.dtype, **options)
    assert_array_equal(plan(x), run_node("MaxPool", x, **attributes), str(plan), strict=True)


@pytest.mark.parametrize("seed", range(60))
def test_lp_pool(seed):
    x, options, attributes = problem(seed)
    options["p"] = attributes["p"] = 1 + seed % 3
    plan = poolkit.plan("lp_pool", x.shape, x.dtype, **options)
    assert_allclose(plan(x), run_node("LpPool", x, **attributes), 1e-5, err_msg=str(plan))


@pytest.mark.parametrize(
    ("padding", "attribute"),
    [
        ("same", {"auto_pad": "SAME_UPPER"}),
        ("same_lower", {"auto_pad": "SAME_LOWER"}),
        ([(0, 2), (1, 0)], {"pads": [0, 1, 2, 0]}),
    ],
)
def test_uneven_padding(padding, attribute):
    x = np.random.default_rng(0).standard_normal((1, 2, 8, 10), np.float32)
    expected = run_node("MaxPool", x, kernel_shape=[3, 2], **attribute)
    assert_array_equal(poolkit.max_pool(x, (3, 2), 1, padding, layout="NCHW"), expected)


@pytest.mark.parametrize("seed", range(10))
def test_global_pools(seed):
    x, options, _ = problem(seed)
    layout = {"layout": options["layout"]}
    assert_array_equal(poolkit.global_max_pool(x, **layout), run_node("GlobalMaxPool", x))
    assert_allclose(poolkit.global_avg_pool(x, **layout), run_node("GlobalAveragePool", x), 0, 1e-6)
    expected = run_node("GlobalLpPool", x, p=3)
    assert_allclose(poolkit.lp_pool(x, 3, x.shape[2:], **layout), expected, 1e-5)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(("mode", "onnx_mode"), [("avg", "avg"), ("onnx_max", "max")])
def test_roi_align(mode, onnx_mode, seed):
    random = np.random.default_rng(seed)
    x = geometry.images(random)
    aligned = seed % 2 == 0
    shared = {"spatial_scale": 0.25, "sampling_ratio": seed % 3}
    mirrored = not aligned or shared["sampling_ratio"] > 0  # See the last test.
    boxes, box_indices = geometry.boxes(random, len(x), mirrored)
    boxes = boxes * np.float32(2 * x.shape[:1:-1]) * 4
    size = random.integers(1, 9, 2).tolist()
    expected = run_node(
        "RoiAlign",
        *(x, boxes, box_indices),
        output_height=size[0],
        output_width=size[1],
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
        mode=onnx_mode,
        **shared,
    )
    for layout in ("NCHW", "NHWC"):
        image = geometry.arranged(x, "NCHW", layout)
        ours = poolkit.roi_align(
            image, boxes, box_indices, size, layout=layout, aligned=aligned, mode=mode, **shared
        )
        assert_allclose(geometry.arranged(ours, layout, "NCHW"), expected, 0, 1e-4)


def test_selection():
    x = np.arange(12).reshape(3, 4) % 5
    first, second = poolkit.greater(x, x[:, :1]), poolkit.equal(x, x[1])
    assert_array_equal(first, run_node("Greater", x, x[:, :1].copy()))
    assert_array_equal(second, run_node("Equal", x, x[1]))
    assert_array_equal(poolkit.logical_and(first, second), run_node("And", first, second))
    assert_array_equal(poolkit.where(first).T, run_node("NonZero", first))
    indices = np.array([[3, 0], [1, 1]])
    assert_array_equal(poolkit.gather(x, indices, 1), run_node("Gather", x, indices, axis=1))


def test_difference_onnx_indexes_the_whole_tensor():
    x = np.random.default_rng(0).standard_normal((2, 3, 4, 6), np.float32)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    y, theirs = run_node("MaxPool", x, outputs=2, **window)
    _, ours = poolkit.max_pool(x, 2, layout="NCHW", return_indices=True)
    assert_array_equal(ours, theirs % 24)
    assert_array_equal(ours + 24 * np.arange(6).reshape(2, 3, 1, 1), theirs)
    expected = run_node("MaxUnpool", y, theirs, **window)
    assert_array_equal(poolkit.max_unpool(y, ours, (4, 6), layout="NCHW"), expected)


def test_difference_onnx_counts_a_negative_index_from_the_end():
    x, indices = np.float32([1, 2, 3]), np.array([-1])
    assert run_node("Gather", x, indices).tolist() == [3]
    with pytest.raises(poolkit.InvalidArgumentError, match="indices"):
        poolkit.gather(x, indices)


def test_difference_onnx_runtime_can_skip_a_nan():
    x = np.float32([[[1, np.nan, 2]]])
    assert run_node("MaxPool", x, kernel_shape=[3]).item() == 2
    assert np.isnan(poolkit.max_pool(x, 3, layout="NCW").item())


def test_difference_onnx_runtime_fails_on_a_mirrored_box_with_an_adaptive_ratio():
    arguments = (np.ones((1, 1, 4, 4), np.float32), np.float32([[3, 0, 0, 3]]), np.int64([0]))
    with pytest.raises(Exception, match="Integer overflow"):
        run_node("RoiAlign", *arguments, sampling_ratio=0)
    assert poolkit.roi_align(*arguments, 1, layout="NCHW", aligned=True).item() == 0
