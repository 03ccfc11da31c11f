"""ONNX's own node tests: every one whose model consists of ops that the importer knows."""

import warnings

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.backend.test.case.node import collect_testcases

import poolkit
from onnx_models import run, run_onnx_runtime
from poolkit.onnx._ops import OPS

ELEMENTS = {
    onnx.TensorProto.DataType.Value(name)
    for name in (
        *("BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE", "COMPLEX64", "COMPLEX128"),
        *("INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"),
    )
}
ROUNDING_OPS = {"AveragePool", "GlobalAveragePool", "GlobalLpPool", "LpPool", "RoiAlign"}
ROUNDING_OPS |= {"Log", "Pow", "ReduceMean", "ReduceSum"}
# In onnx 1.24 this case's divisor counts the overhang of ceil_mode. In 1.19 it did not, nor does it
# in ONNX Runtime or PyTorch, whose models must keep their results. So ONNX Runtime judges it.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def ops_of(case):
    return {node.op_type for node in case.model.graph.node}


def has_our_types(case):
    """Not so with strings, elements of under 8 bits, 8-bit floats, sequences and optionals."""
    graph = case.model.graph
    return all(end.type.tensor_type.elem_type in ELEMENTS for end in (*graph.input, *graph.output))


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # Some cases overflow on purpose as they are made.
    CASES = [case for case in collect_testcases(None) if ops_of(case) <= OPS.keys()]
SUPPORTED = [case for case in CASES if has_our_types(case)]
REFUSED = [case for case in CASES if not has_our_types(case)]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name.removeprefix("test_"))


def as_array(data):
    is_proto = isinstance(data, onnx.TensorProto)
    return onnx.numpy_helper.to_array(data) if is_proto else np.asarray(data)


def as_given(graph, feeds):
    return feeds


def with_unknown_extents(graph, feeds):
    if graph.node[0].op_type == "ConstantOfShape":  # The length of its input is a rank.
        return feeds
    for entry in graph.input[:1]:
        for position, axis in enumerate(entry.type.tensor_type.shape.dim):
            axis.dim_param = f"extent_{position}"
    return feeds


def with_stored_arguments(graph, feeds):
    """As exporters write shapes, axes and bounds."""
    for entry in graph.input[1:]:
        graph.initializer.append(onnx.numpy_helper.from_array(feeds.pop(entry.name), entry.name))
    return feeds


def with_both(graph, feeds):
    return with_unknown_extents(graph, with_stored_arguments(graph, feeds))


@pytest.mark.parametrize("form", [as_given, with_unknown_extents, with_stored_arguments, with_both])
@each(SUPPORTED)
def test_node(case, form):
    for inputs, outputs in case.data_sets:
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        names = [entry.name for entry in model.graph.input]
        feeds = form(model.graph, dict(zip(names, map(as_array, inputs), strict=True)))
        expected = run_onnx_runtime(model, feeds) if case.name == DISPUTED else outputs
        for ours, theirs in zip(run(model, feeds), map(as_array, expected), strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            if ops_of(case) & ROUNDING_OPS:
                assert_allclose(ours, theirs, case.rtol, case.atol)
            elif theirs.dtype.name == "bfloat16":  # NumPy's test does not know its NaN.
                assert_array_equal(ours.astype(np.float32), theirs.astype(np.float32))
            else:
                assert_array_equal(ours, theirs)


@each(REFUSED)
def test_other_types_are_refused(case):
    with pytest.raises(poolkit.UnsupportedError, match=r"no element type|only dense tensors"):
        poolkit.onnx.load(case.model)


def test_every_op_has_a_case():
    """ONNX has none for MaxRoiPool, which is held against ONNX Runtime and torchvision."""
    assert set().union(*map(ops_of, SUPPORTED)) == OPS.keys() - {"MaxRoiPool"}
