"""Builds small ONNX models, and runs them in poolkit and in ONNX Runtime."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from numpy.testing import assert_allclose, assert_array_equal

import poolkit
import poolkit.onnx

IR_VERSION = 10
OPSET = 21  # ONNX Runtime lacks version 22 of RoiAlign and GlobalLpPool.


def parse(text, opset=OPSET):
    """A model from a graph in ONNX's text format, less its name."""
    imports = f'["" : {opset}, "example" : 1]'
    return onnx.parser.parse_model(f"<ir_version: {IR_VERSION}, opset_import: {imports}> g {text}")


def assemble(nodes, feeds, outputs, *, constants=None, unknown=(0,), opset=OPSET):
    """A model that takes `feeds`, with unknown extents on the axes in `unknown`."""
    helper = onnx.helper
    inputs = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(array.dtype),
            [None if axis in unknown else extent for axis, extent in enumerate(array.shape)],
        )
        for name, array in feeds.items()
    ]
    stored = [onnx.numpy_helper.from_array(a, name) for name, a in (constants or {}).items()]
    results = map(helper.make_empty_tensor_value_info, outputs)
    graph = helper.make_graph(nodes, "g", inputs, results, stored)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def run(model, feeds, **options):
    """The model's outputs, in its order."""
    graph = poolkit.onnx.load(model)
    return poolkit.Session(graph, **options).run(list(graph.outputs), feeds)


def run_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_same(results, expected, tolerance=0):
    for ours, theirs in zip(results, expected, strict=True):
        if tolerance and theirs.dtype.kind == "f":
            assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
        else:
            assert_array_equal(ours, theirs, strict=True)


def check(model, feeds, tolerance=0):
    """Holds poolkit against ONNX Runtime, with rewrites and without, and gives the results."""
    expected = run_onnx_runtime(model, feeds)
    for rewrite in (True, False):
        assert_same(run(model, feeds, rewrite=rewrite), expected, tolerance)
    return expected


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
