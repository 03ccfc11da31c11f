"""ONNX Runtime with bound buffers, with and without its blocked layout. It has no gradients."""

from typing import Any

import onnx
import onnxruntime as ort

from cases import Case, Route

_node = onnx.helper.make_node


def version() -> str:
    return str(ort.__version__)


def _route(case: Case, nodes: list[Any], level: Any) -> Route:
    def value(name: str, shape: tuple[int, ...]) -> Any:
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    graph = onnx.helper.make_graph(
        nodes, case.name, [value("x", case.x.shape)], [value("y", case.out.shape)]
    )
    model = onnx.helper.make_model(
        graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9
    )
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = level
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, case.x.dtype, case.x.shape, case.x.ctypes.data)
    binding.bind_output("y", "cpu", 0, case.out.dtype, case.out.shape, case.out.ctypes.data)
    return case.route(lambda: session.run_with_iobinding(binding))


def _reshape(source: str, target: str, shape: Any) -> list[Any]:
    return [
        _node("Constant", [], [f"{target}_shape"], value_ints=list(shape)),
        _node("Reshape", [source, f"{target}_shape"], [target]),
    ]


def _channels_first_op(case: Case, op: str, **attributes: Any) -> list[Any]:
    """ONNX's ops are all channels-first, so a channels-last model transposes around them."""
    if not case.channels_last:
        return [_node(op, ["x"], ["y"], **attributes)]
    return [
        _node("Transpose", ["x"], ["a"], perm=[0, case.rank + 1, *range(1, case.rank + 1)]),
        _node(op, ["a"], ["b"], **attributes),
        _node("Transpose", ["b"], ["y"], perm=[0, *range(2, case.rank + 2), 1]),
    ]


def _graphs(case: Case) -> list[list[Any]]:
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
    graphs = [
        _channels_first_op(
            case, op, kernel_shape=case.window, strides=case.strides, pads=case.padding * 2
        )
    ]
    if list(case.channels_first(case.x).shape[2:]) == case.window and not any(case.padding):
        graphs.append(_channels_first_op(case, f"Global{op}"))
    return graphs


def routes(case: Case) -> list[Route]:
    if case.backward:
        return []
    levels = ort.GraphOptimizationLevel
    return [
        _route(case, nodes, level)
        for nodes in _graphs(case)
        for level in (levels.ORT_ENABLE_EXTENDED, levels.ORT_ENABLE_ALL)
    ]
