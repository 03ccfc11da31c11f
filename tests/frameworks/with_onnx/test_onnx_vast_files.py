"""The importer refuses a model that claims a vast size at once, within 1 GB."""

from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

import capped
import poolkit.onnx

SHAPES = [[2**31], [2**62, 2**62], [0, 2**62, 2**62], [2**62 + 1, 4], [-2, -2]]
CONTENTS = [
    {"data_type": TensorProto.FLOAT},
    {"data_type": TensorProto.FLOAT, "raw_data": bytes(16)},
    {"data_type": TensorProto.BFLOAT16, "int32_data": [1, 2, 3, 4]},
    {"data_type": TensorProto.COMPLEX64, "float_data": [1, 2]},
]


def model_of(node, **parts):
    inputs = parts.pop("inputs", [])
    graph = helper.make_graph(
        [node], "g", inputs, [helper.make_empty_tensor_value_info("y")], **parts
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def vast_models():
    """Each with what its error must say."""
    copy = helper.make_node("Identity", ["w"], ["y"])
    for shape in SHAPES:
        for content in CONTENTS:
            tensor = TensorProto(name="w", dims=shape, **content)
            yield model_of(copy, initializer=[tensor]), "does not make a tensor of shape"
            constant = helper.make_node("Constant", [], ["y"], value=tensor)
            yield model_of(constant), "does not make a tensor of shape"
    for entries in ({}, {"length": 2**33}, {"length": 10**30}, {"offset": 2**62}):
        tensor = TensorProto(name="w", dims=[2**31], data_location="EXTERNAL", **CONTENTS[0])
        for key, value in {"location": "w.bin", **entries}.items():
            tensor.external_data.add(key=key, value=str(value))
        yield model_of(copy, initializer=[tensor]), "exceeds|does not make a tensor of shape"
    sparse = onnx.SparseTensorProto(values=TensorProto(name="w", **CONTENTS[0]), dims=[2**40])
    yield model_of(copy, sparse_initializer=[sparse]), "no sparse tensor"
    for shape, message in (([2**62, 2**62], "overflows 63 bits"), ([1] * 9, "at most 8 axes")):
        declared = helper.make_tensor_value_info("w", TensorProto.FLOAT, shape)
        yield model_of(copy, inputs=[declared]), message
    graph_of_two_gigabytes = b"\x3a\xff\xff\xff\xff\x07"
    yield graph_of_two_gigabytes + bytes(16), "is not a whole ONNX model"


def refuse_all():
    Path("w.bin").write_bytes(bytes(16))
    models = list(vast_models())
    for data, message in models:
        Path("model.onnx").write_bytes(data)
        with capped.at_once(data), pytest.raises(poolkit.PoolkitError, match=message) as caught:
            poolkit.onnx.load("model.onnx")
        assert caught.value.op == "onnx.load"
    print(f"\n{len(models)} vast models were refused")


def test_a_vast_model_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    capped.check(refuse_all)
