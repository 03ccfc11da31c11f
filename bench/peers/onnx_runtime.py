"""ONNX Runtime with bound buffers, with and without its blocked layout. It has no gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

import poolkit
from box_cases import BoxCase
from cases import Array, Route
from graph_cases import PeaksCase
from layer_cases import LayerCase

_node = onnx.helper.make_node
_OWN_OPS = "com.microsoft"
_LEVELS = (
    ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
)


def version() -> str:
    return str(ort.__version__)


def _declared(name: str, array: Array) -> Any:
    element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element, array.shape)


def _session(nodes: list[Any], inputs: dict[str, Array], output: Any, level: Any) -> Any:
    sources = [_declared(*named) for named in inputs.items()]
    graph = onnx.helper.make_graph(nodes, "case", sources, [output])
    opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid(_OWN_OPS, 1)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = poolkit.get_num_threads(), 1
    options.graph_optimization_level = level
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _runner(nodes: list[Any], inputs: dict[str, Array], y: Array, level: Any) -> Callable[[], Any]:
    session = _session(nodes, inputs, _declared("y", y), level)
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
    if case.is_global_average:
        axes = _node("Constant", [], ["axes"], value_ints=case.spatial_axes)
        graphs.append([axes, _node("ReduceMean", ["x", "axes"], ["y"])])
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
    return Route.writing(run, lambda: case.from_channels_first(y))


def _peaks(case: PeaksCase, level: Any) -> list[Route]:
    """The result stays as NonZero gives it, with a column for each peak."""
    window = {"kernel_shape": [case.window] * 2, "pads": [case.window // 2] * 4}
    nodes = [_node("MaxPool", ["x"], ["top"], **window), _node("Equal", ["top", "x"], ["is_top"])]
    if case.threshold is not None:
        nodes += [
            _node("Constant", [], ["threshold"], value_float=case.threshold),
            _node("Greater", ["x", "threshold"], ["is_high"]),
            _node("And", ["is_top", "is_high"], ["is_both"]),
        ]
    nodes.append(_node("NonZero", nodes[-1].output, ["y"]))
    output = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.INT64, (case.x.ndim, None))
    feeds = {"x": case.x}
    session = _session(nodes, feeds, output, level)
    binding = session.io_binding()
    binding.bind_cpu_input("x", case.x)
    binding.bind_output("y", "cpu")
    return [
        Route(lambda: session.run(None, feeds), lambda: session.run(None, feeds)[0].T),
        Route.writing(
            lambda: session.run_with_iobinding(binding), lambda: binding.copy_outputs_to_cpu()[0].T
        ),
    ]


def routes(case: LayerCase | BoxCase | PeaksCase) -> list[Route]:
    if isinstance(case, PeaksCase):
        return [route for level in _LEVELS for route in _peaks(case, level)]
    if isinstance(case, BoxCase):
        return [] if case.backward else [_roi_align(case)]
    if case.backward or not case.window:
        return []
    return [
        case.route(_runner(nodes, {"x": case.x}, case.out, level))
        for nodes in _graphs(case)
        for level in _LEVELS
    ]
