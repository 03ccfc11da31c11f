"""poolkit.torch's modules through both of PyTorch's exporters. Each export holds many."""

import io

import onnx
import pytest
import torch
from torch import nn

import poolkit
import poolkit.torch as pt
from onnx_models import assert_same, run_onnx_runtime

pytestmark = pytest.mark.filterwarnings("ignore")  # Both exporters warn about themselves.

FIRST, LAST = {"layout": "NCHW"}, {"layout": "NHWC"}


def aligned_boxes(layout, **options):
    boxes = torch.tensor([[0.5, 1, 5, 3.5], [1, 0, 3, 9], [2, 2, 2.5, 4]], dtype=torch.float64)
    layer = pt.RoiAlign((2, 3), layout=layout, **options)
    return lambda x: layer(x, boxes, torch.tensor([1, 0, 1], dtype=torch.int32))


ANY_EXTENTS = [
    pt.MaxPool(3, 2, 1, ceil_mode=True, return_indices=True, **FIRST),
    pt.MaxPool((1, 2, 3, 1), 1, "same", dilation=(1, 2, 1, 1), **LAST),
    pt.MinPool(3, 2, "same_lower", return_indices=True, layout="CDHW"),
    pt.AvgPool(3, 2, [(0, 2), (1, 0)], ceil_mode=True, count_include_pad=True, **FIRST),
    pt.AvgPool(3, 1, "same", dilation=2, divisor=4, layout="HWNC"),
    pt.AvgPool(3, 2, "same", **FIRST),
    pt.GlobalMaxPool(**LAST),
    pt.AdaptiveAvgPool(1, **FIRST),
    pt.DepthToSpace(2, mode="CRD", **FIRST),
    pt.DepthToSpace(2, layout="NCWH"),
    pt.SpaceToDepth(2, **FIRST),
    pt.SpaceToDepth(2, mode="CRD", **FIRST),
    pt.SpaceToDepth(2, layout="CDHW"),
    pt.DepthToSpace(2, layout="DHWC"),
    lambda x: pt.min_pool((x * 9).to(torch.int8)[0, 0], 2, layout="NW"),
    aligned_boxes("NCHW", aligned=True, spatial_scale=0.5),
    aligned_boxes("NWHC", aligned=False, sampling_ratio=2, mode="onnx_max"),
]
FIXED_EXTENTS = [
    pt.AdaptiveMaxPool((2, 4), return_indices=True, **FIRST),
    pt.AdaptiveAvgPool(2, **LAST),
    pt.MaxPool(3, 2, "same", dilation=2, **FIRST),
]


class Layers(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.layers = list(layers)

    def forward(self, x):
        results = (layer(x) for layer in self.layers)
        return [y for result in results for y in (result if type(result) is tuple else [result])]


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def exported(layers, dynamo, dynamic_axes=()):
    model, inputs = Layers(layers), (normal(2, 4, 6, 8),)
    if dynamo:
        shapes = (dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC),)
        return torch.onnx.export(model, inputs, dynamic_shapes=shapes, verbose=False).model_proto
    file, axes = io.BytesIO(), {"x": list(dynamic_axes)}
    torch.onnx.export(model, inputs, file, dynamo=False, input_names=["x"], dynamic_axes=axes)
    return onnx.load_from_string(file.getvalue())


@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.parametrize(
    ("layers", "dynamic_axes", "shape"),
    [(ANY_EXTENTS, (0, 2, 3), (3, 4, 10, 16)), (FIXED_EXTENTS, (), (2, 4, 6, 8))],
)
def test_onnx_runtime_gives_the_modules_results(dynamo, layers, dynamic_axes, shape):
    model, x = exported(layers, dynamo, dynamic_axes), normal(*shape)
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {""}
    expected = [y.numpy() for y in Layers(layers)(x)]
    assert_same(run_onnx_runtime(model, {"x": x.numpy()}), expected, 1e-5)


def cropped(x):
    return pt.crop_and_resize(x, torch.ones(1, 4), torch.zeros(1, dtype=torch.int64), 2, **FIRST)


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (cropped, "crop_and_resize cannot be exported to ONNX: ONNX has no such op"),
        (pt.MaxPool((1, 2, 1, 1), **FIRST), "only along spatial axes"),
        (pt.MaxPool(2, 1, 2, **FIRST), "padding below the window"),
        (pt.AvgPool(4, ceil_mode=True, divisor=2, **FIRST), "no divisor"),
        (pt.AdaptiveAvgPool(4, **FIRST), r"\[4, 4\] does not divide \[6, 8\]"),
        (lambda x: pt.avg_pool(x.int(), 2, **FIRST), "AveragePool does not take torch.int32"),
        (lambda x: pt.depth_to_space(x.view(2, 4, 6, 2, 4), 2, layout="NCHW_VECT_C"), "no layout"),
        (aligned_boxes("NCHW", aligned=True, mode="max"), "onnx_max"),
    ],
)
def test_what_onnx_lacks_is_refused_with_the_reason(layer, reason):
    with pytest.raises(poolkit.UnsupportedError, match=reason):
        exported([layer], dynamo=False)


@pytest.mark.parametrize("dynamo", [True, False])
def test_a_window_that_depends_on_dynamic_extents_is_refused(dynamo):
    with pytest.raises(Exception, match="the spatial extents cannot be dynamic"):
        exported([pt.AdaptiveAvgPool(2, **FIRST)], dynamo, (2, 3))


def test_a_plain_export_keeps_the_custom_op():
    program = torch.export.export(pt.MaxPool(2, **FIRST), (normal(1, 1, 4, 4),), strict=True)
    assert "poolkit.max_pool" in program.graph_module.code
