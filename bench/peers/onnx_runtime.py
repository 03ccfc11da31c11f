"""ONNX Runtime with bound buffers, with and without its blocked layout. It has no gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from box_cases import BoxCase
from cases import Array, Route
from layer_cases import LayerCase

_node = onnx.helper.make_node
_OWN_OPS = "com.microsoft"
_LEVELS = (
    ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
)


def version() -> str:
    return str(ort.__version__)


def _runner(nodes: list[Any], inputs: dict[str, Array], y: Array, level: Any) -> Callable[[], Any]:
    def value(name: str, array: Array) -> Any:
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        return onnx.helper.make_tensor_value_info(name, element, array.shape)

    graph = onnx.helper.make_graph(
        nodes, "case", [value(*named) for named in inputs.items()], [value("y", y)]
    )
    opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid(_OWN_OPS, 1)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = level
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    return lambda: session.run_with_iobinding(binding)


def _reshape(source: str, target: str, shape: Any) -> list[Any]:
    return [
        _node("Constant", [], [f"{target}_shape"], value_ints=list(shape)),
        _node("Reshape", [source, f"{target}_shape"], [target]),
    ]


def _channels_first_op(case: LayerCase, op: str, **attributes: Any) -> list[Any]:
    """ONNX's ops are all channels-first, so a channels-last model transposes around them."""
    if not case.channels_last:
        return [_node(op, ["x"], ["y"], **attributes)]
    return [
        _node("Transpose", ["x"], ["a"], perm=[0, case.rank + 1, *range(1, case.rank + 1)]),
        _node(op, ["a"], ["b"], **attributes),
        _node("Transpose", ["b"], ["y"], perm=[0, *range(2, case.rank + 2), 1]),
    ]


def _graphs(case: LayerCase) -> list[list[Any]]:
    if case.block:
        shape, order = case.permutation()
        transpose = _node("Transpose", ["a"], ["b"], perm=order)
        graphs = [[*_reshape("x", "a", shape), transpose, *_reshape("b", "y", case.out.shape)]]
        if case.op == "depth_to_space":
            graphs.append(
                _channels_first_op(case, "DepthToSpace", blocksize=case.block, mode=case.mode)
            )
        elif case.mode == "DCR":
            graphs.append(_channels_first_op(case, "SpaceToDepth", blocksize=case.block))
        return graphs
    op = "AveragePool" if case.averages else "MaxPool"
    window = {"kernel_shape": case.window, "strides": case.strides, "pads": case.padding * 2}
    graphs = [_channels_first_op(case, op, **window)]
    if case.spatial(case.x.shape) == case.window and not any(case.padding):
        graphs.append(_channels_first_op(case, f"Global{op}"))
    if case.dtype == np.uint8 and case.channels_last:
        graphs.append([_node("NhwcMaxPool", ["x"], ["y"], domain=_OWN_OPS, **window)])
    return graphs


def _roi_align(case: BoxCase) -> Route:
    """The op is channels-first, so it always gets its data that way."""
    x = np.ascontiguousarray(case.channels_first(case.x))
    y = case.out.reshape(case.channels_first(case.out).shape)
    inputs = {"x": x, "boxes": case.boxes, "box_indices": case.box_indices}
    node = _node(
        "RoiAlign",
        list(inputs),
        ["y"],
        output_height=case.size[0],
        output_width=case.size[1],
        spatial_scale=case.spatial_scale,
        sampling_ratio=case.sampling_ratio,
        coordinate_transformation_mode="half_pixel" if case.aligned else "output_half_pixel",
    )
    run = _runner([node], inputs, y, _LEVELS[-1])
    return Route(run, lambda: case.from_channels_first(y))


def routes(case: LayerCase | BoxCase) -> list[Route]:
    if isinstance(case, BoxCase):
        return [] if case.backward else [_roi_align(case)]
    if case.backward or not case.window:
        return []
    return [
        case.route(_runner(nodes, {"x": case.x}, case.out, level))
        for nodes in _graphs(case)
        for level in _LEVELS
    ]
