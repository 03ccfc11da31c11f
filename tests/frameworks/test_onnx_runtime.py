"""poolkit against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geometry
import poolkit


def run_node(op, x, **attributes):
    helper = onnx.helper
    tensors = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"], **attributes)], op, *tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


@pytest.mark.parametrize("seed", range(100))
@pytest.mark.parametrize(("op", "node"), [("max_pool", "MaxPool"), ("avg_pool", "AveragePool")])
def test_pools(op, node, seed):
    x, options = geometry.pooling(seed)
    options["ceil_mode"] = seed % 2 == 1
    attributes = {
        "kernel_shape": options["window"],
        "strides": options["strides"],
        "pads": options["padding"] * 2,
        "dilations": options["dilation"],
        "ceil_mode": options["ceil_mode"],
    }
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
