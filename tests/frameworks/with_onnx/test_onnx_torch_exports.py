"""PyTorch's layers as its two exporters write them. An export is slow, so each holds many."""

import functools
import io

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torchvision import ops
from torchvision.models.shufflenetv2 import channel_shuffle

import poolkit
import poolkit.onnx
from onnx_models import run_onnx_runtime

pytestmark = pytest.mark.filterwarnings("ignore")  # Both exporters warn about themselves.

SHAPES = {
    "row": (2, 4, 12),
    "image": (2, 4, 12, 18),
    "volume": (2, 4, 6, 12, 6),
    "sample": (4, 12, 18),
    "rois": (5, 5),
}
BATCHED = ("row", "image", "volume")


def peaks(s):
    return torch.where(s == F.max_pool2d(s, 5, 1, 2), s, 0)


def unpooled(x, rank, restores):
    y, indices = getattr(F, f"max_pool{rank}d")(x, 3, 2, return_indices=True)
    size = x.shape[-rank:] if restores else None
    return getattr(F, f"max_unpool{rank}d")(y, indices, 3, 2, output_size=size)


def pools(dynamo, static_planes):
    """Each layer with the name of its input. Left out is what the exporter cannot write."""
    for name, rank in [("row", 1), ("image", 2), ("volume", 3), ("sample", 2)]:
        max_pool, avg_pool, lp_pool, adaptive_max, adaptive_avg = (
            getattr(nn, f"{kind}Pool{rank}d")
            for kind in ("Max", "Avg", "LP", "AdaptiveMax", "AdaptiveAvg")
        )
        layers = [
            max_pool(3, 2, 1, dilation=2, return_indices=True, ceil_mode=True),
            avg_pool(3, 2, 1, ceil_mode=True, count_include_pad=rank != 1),
            lp_pool(2, 3, 2),
        ]
        if dynamo or name != "sample":
            layers += [adaptive_avg(1), adaptive_max(1, return_indices=dynamo or static_planes)]
            if static_planes:
                layers.append(adaptive_max(3, return_indices=True))
                layers += [adaptive_avg(3)] if rank < 3 or not dynamo else []
        if dynamo:
            layers.append(functools.partial(unpooled, rank=rank, restores=rank > 1))
        yield from ((name, layer) for layer in layers)


def others(dynamo, static_planes):
    layers = [
        nn.MaxPool2d(2, return_indices=True),
        nn.LPPool2d(float("inf"), 2),
        nn.PixelShuffle(2),
        nn.PixelUnshuffle(2),
        lambda x: channel_shuffle(x, 2),
        nn.Sequential(nn.ReflectionPad2d(1), nn.AvgPool2d(3, 1)),
        nn.Sequential(nn.ConstantPad2d((0, 1, 0, 1), -1.0), nn.MaxPool2d(2)),
        lambda x: (x.mean((2, 3)), x.amax((-2, -1), keepdim=True), x.amin(1), x.sum(0), x.mean()),
        lambda x: -F.max_pool2d(-x, 2),
        peaks,
        lambda x: ((x == F.max_pool2d(x, 3, 1, 1)) & (x >= 0.5)).nonzero(),
    ]
    if dynamo:
        layers += [nn.ChannelShuffle(2), nn.AdaptiveAvgPool2d(5)]
        yield from [("sample", nn.PixelShuffle(2)), ("sample", nn.PixelUnshuffle(2))]
    yield from (("image", layer) for layer in layers)

    boxes = [
        ops.RoIAlign((2, 3), 0.5, 2, aligned=True),
        lambda x, rois: ops.roi_align(x, [rois[:2, 1:], rois[2:, 1:]], 3),
    ]
    if not dynamo:
        boxes.append(ops.RoIPool((3, 2), 0.75))
    if static_planes:
        boxes.append(multi_scale)
    yield from (("image rois", layer) for layer in boxes)


def multi_scale(x, rois):
    layer = ops.MultiScaleRoIAlign(["fine", "coarse"], 3, 2, canonical_scale=4, canonical_level=1)
    levels = {"fine": x, "coarse": F.max_pool2d(x, 2)}
    return layer(levels, [rois[:2, 1:], rois[2:, 1:]], [SHAPES["image"][2:]] * 2)


class Layers(nn.Module):
    def __init__(self, names, layers):
        super().__init__()
        self.names, self.layers = list(names), list(layers)

    def forward(self, *tensors):
        inputs, results = dict(zip(self.names, tensors, strict=True)), []
        for names, layer in self.layers:
            result = layer(*map(inputs.get, names.split()))
            results += result if isinstance(result, tuple) else [result]
        return tuple(results)


def feeds_of(shapes, seed=0):
    random = np.random.default_rng(seed)
    feeds = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    if "rois" in feeds:
        count = len(feeds["rois"])
        corners = np.sort(random.uniform(0, 12, (count, 2, 2)), axis=1).reshape(count, 4)
        feeds["rois"] = np.float32(np.column_stack([np.arange(count) % 2, corners]))
    return feeds


def exported(module, feeds, dynamo, dynamic=None, opset=None):
    """`dynamic` lists the axes of each input that may change."""
    tensors = tuple(map(torch.from_numpy, feeds.values()))
    options = {"input_names": list(feeds), "opset_version": opset, "dynamo": dynamo}
    if dynamo:
        shapes = dynamic and (
            tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic.values()),
        )
        program = torch.onnx.export(
            module, tensors, dynamic_shapes=shapes, verbose=False, **options
        )
        return program.model_proto
    file = io.BytesIO()
    torch.onnx.export(module, tensors, file, dynamic_axes=dynamic, **options)
    return onnx.load_from_string(file.getvalue())


def assert_agree(session, module, feeds):
    expected = module(*map(torch.from_numpy, feeds.values()))
    for (name, _), ours, theirs in zip(
        session.graph.outputs.items(), session.run(None, feeds), expected, strict=True
    ):
        assert_allclose(ours, theirs.numpy(), 1e-5, 1e-5, err_msg=name, strict=True)


def dynamic_axes(form):
    if form == "static":
        return None
    if form == "batch":
        return {name: [0] if name in BATCHED else [] for name in SHAPES}
    planes = {name: [0, *range(2, len(SHAPES[name]))] for name in BATCHED}
    return planes | {"sample": [1, 2], "rois": [0]}


@pytest.mark.parametrize(
    ("dynamo", "form"),
    [(False, "static"), (False, "batch"), (False, "all"), (True, "static"), (True, "all")],
)
def test_every_layer(dynamo, form):
    options = dynamo, form != "all"
    module = Layers(SHAPES, [*pools(*options), *others(*options)]).eval()
    dynamic = dynamic_axes(form)
    session = poolkit.Session(
        poolkit.onnx.load(exported(module, feeds_of(SHAPES), dynamo, dynamic))
    )
    assert_agree(session, module, feeds_of(SHAPES, 1))
    if dynamic:
        # The dynamo exporter fixes the widest bin of AdaptiveAvgPool2d(5), and these fit in it.
        growth = {name: [2 * (axis in dynamic[name]) for axis in range(5)] for name in SHAPES}
        shapes = {name: np.add(shape, growth[name][: len(shape)]) for name, shape in SHAPES.items()}
        assert_agree(session, module, feeds_of(shapes, 2))


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 13])
def test_earlier_opsets(opset):
    layers = [nn.AvgPool2d(2), nn.AvgPool2d(3, 2, 1), nn.AdaptiveAvgPool2d(3), nn.PixelShuffle(2)]
    if opset > 7:
        layers += [nn.MaxPool2d(3, 2, 1, return_indices=True), nn.LPPool2d(2, 2), peaks]
    module = Layers(["image"], [("image", layer) for layer in layers])
    feeds = feeds_of({"image": SHAPES["image"]})
    model = exported(module, feeds, False, {"image": [0]}, opset)
    assert ("Pad" in {node.op_type for node in model.graph.node}) == (opset < 10)
    assert_agree(
        poolkit.Session(poolkit.onnx.load(model)), module, feeds_of({"image": (3, 4, 12, 18)})
    )


def test_indices_take_one_pool_and_no_python():
    module = nn.MaxPool2d(2, return_indices=True)
    feeds = feeds_of({"image": SHAPES["image"]})
    graph = poolkit.onnx.load(exported(module, feeds, False, {"image": [0, 2, 3]}))
    assert [node.op for node in poolkit.Session(graph).explain(None, feeds).nodes] == [
        "placeholder",
        "max_pool",
    ]


def test_peaks_beside_infinities_and_nans():
    module, feeds = Layers(["s"], [("s", peaks)]), feeds_of({"s": (1, 1, 12, 18)})
    feeds["s"][0, 0, [0, 5, 11], [0, 9, 17]] = np.nan, -np.inf, np.inf
    (ours,) = poolkit.Session(poolkit.onnx.load(exported(module, feeds, False))).run(None, feeds)
    assert_array_equal(ours, peaks(torch.from_numpy(feeds["s"])), strict=True)


def test_difference_the_exporter_drops_divisor_override():
    feeds = {"x": np.ones((1, 1, 2, 2), np.float32)}
    model = exported(nn.AvgPool2d(2, divisor_override=1), feeds, False)
    assert run_onnx_runtime(model, feeds)[0].item() == 1
    assert poolkit.Session(poolkit.onnx.load(model)).run(None, feeds)[0].item() == 1
