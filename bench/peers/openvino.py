"""OpenVINO's CPU plugin in float32, on the case's own memory. It has no gradients."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import poolkit
from box_cases import BoxCase
from cases import Array, Route
from layer_cases import LayerCase

# Through this package, importing openvino reports to Google Analytics and writes an identifier to
# the user's home. Where the package cannot be imported, openvino uses a stub that does nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
from openvino import opset1, opset9  # noqa: E402

_CORE = ov.Core()
_SETTINGS = {
    # Or it computes in bfloat16 where the processor can.
    "INFERENCE_PRECISION_HINT": "f32",
    "PERFORMANCE_HINT": "LATENCY",
    "INFERENCE_NUM_THREADS": poolkit.get_num_threads(),
    # The process is pinned already, and its processors may be two threads of one core.
    "ENABLE_CPU_PINNING": False,
    "ENABLE_HYPER_THREADING": True,
}
_MODES = {"DCR": "blocks_first", "CRD": "depth_first"}

Graph = Callable[..., Any]


def version() -> str:
    return str(ov.__version__).partition("-")[0]


def _runner(graph: Graph, inputs: list[Array], y: Array) -> Callable[[], object]:
    parameters = [opset1.parameter(array.shape, array.dtype) for array in inputs]
    model = ov.Model([graph(*parameters)], parameters)
    request = _CORE.compile_model(model, "CPU", _SETTINGS).create_infer_request()
    for index, array in enumerate(inputs):
        request.set_input_tensor(index, ov.Tensor(array, shared_memory=True))
    request.set_output_tensor(ov.Tensor(y, shared_memory=True))
    # The request does not keep its arrays alive, so the function must.
    return lambda: (request.infer(share_outputs=True), inputs)


def _channels_first(case: LayerCase, op: Graph) -> Graph:
    """Its ops are all channels-first, so a channels-last model transposes around them."""
    if not case.channels_last:
        return op
    order = np.array([0, case.rank + 1, *range(1, case.rank + 1)])
    return lambda x: opset1.transpose(op(opset1.transpose(x, order)), np.argsort(order))


def _rearrangements(case: LayerCase) -> Iterator[Graph]:
    shape, order = case.permutation()
    yield lambda x: opset1.reshape(
        opset1.transpose(opset1.reshape(x, shape, False), order), list(case.out.shape), False
    )
    op = partial(getattr(opset1, case.op), mode=_MODES[case.mode], block_size=case.block)
    yield _channels_first(case, op)


def _pools(case: LayerCase) -> Iterator[Graph]:
    window = (case.strides, case.padding, case.padding, case.window)
    if case.window and case.averages:
        yield _channels_first(case, lambda x: opset1.avg_pool(x, *window, exclude_pad=True))
    elif case.window:
        yield _channels_first(case, lambda x: opset1.max_pool(x, *window))
    if case.adaptive and case.averages:
        size = np.array(case.spatial(case.out.shape), np.int32)
        yield _channels_first(case, lambda x: opset9.adaptive_avg_pool(x, size))
    if case.is_global_average:
        yield lambda x: opset1.reduce_mean(x, case.spatial_axes, keep_dims=True)


def _roi_align(case: BoxCase) -> Route:
    """The op is channels-first, so it always gets its data that way."""
    x = np.ascontiguousarray(case.channels_first(case.x))
    y = case.out.reshape(case.channels_first(case.out).shape)
    corners = "half_pixel_for_nn" if case.aligned else "asymmetric"
    options = (*case.size, case.sampling_ratio, case.spatial_scale, "avg", corners)
    inputs = [x, case.boxes, case.box_indices.astype(np.int32)]
    run = _runner(lambda *tensors: opset9.roi_align(*tensors, *options), inputs, y)
    return Route.writing(run, lambda: case.from_channels_first(y))


def routes(case: LayerCase | BoxCase) -> list[Route]:
    if case.backward:
        return []
    if isinstance(case, BoxCase):
        return [_roi_align(case)]
    graphs = _rearrangements(case) if case.block else _pools(case)
    return [case.route(_runner(graph, [case.x], case.out)) for graph in graphs]
