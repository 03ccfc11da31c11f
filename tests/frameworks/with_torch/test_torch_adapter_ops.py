"""The functions and modules of poolkit.torch. The class also runs on CUDA."""

import functools
import inspect
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import TorchDispatchMode

import geometry
import poolkit
import poolkit.torch as pt
from torch_cases import FLOATS, as_tuple, assert_close, channels_last, counting, normal

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")

NCHW = {"layout": "NCHW"}
SAME = {"window": 3, "strides": 2, "padding": "same", **NCHW}
ROI = {"output_size": (2, 3), "aligned": True, "spatial_scale": 4.0, **NCHW}
# The function, the shape of x, and the other arguments.
CASES = {
    "max": ("max_pool", (2, 2, 4, 5), SAME),
    "max-indices": ("max_pool", (2, 2, 4, 5), SAME | {"return_indices": True}),
    "max-across-channels": ("max_pool", (2, 3, 4), {"window": (1, 1, 2), "layout": "NWC"}),
    "min": ("min_pool", (4, 5), {"window": 2, "padding": [(0, 1), 1], "layout": "HW"}),
    "min-indices": ("min_pool", (2, 2, 4, 5), SAME | {"return_indices": True}),
    "avg-dilated": ("avg_pool", (2, 2, 4, 5), SAME | {"dilation": 2}),
    "avg-divisor": (
        "avg_pool",
        (2, 7, 2),
        {"window": 2, "ceil_mode": True, "divisor": 3, "layout": "NWC"},
    ),
    "adaptive-max": ("adaptive_max_pool", (2, 4, 5, 2), {"output_size": 3, "layout": "NHWC"}),
    "adaptive-avg": ("adaptive_avg_pool", (2, 2, 4, 5), {"output_size": (3, 2), **NCHW}),
    "global-max": ("global_max_pool", (2, 2, 3, 3), NCHW),
    "global-avg": ("global_avg_pool", (2, 2, 3, 3), NCHW),
    "shuffle-3d": (
        "depth_to_space",
        (1, 8, 1, 2, 2),
        {"block": 2, "layout": "NCDHW", "mode": "CRD"},
    ),
    "unshuffle": ("space_to_depth", (2, 2, 2, 4), {"block": 2, **NCHW}),
    "roi": ("roi_align", (2, 2, 4, 5), ROI),
    "roi-max": ("roi_align", (2, 2, 4, 5), ROI | {"mode": "max", "sampling_ratio": 2}),
    "crop": ("crop_and_resize", (2, 2, 4, 5), {"crop_size": 3, "extrapolation_value": 2.5, **NCHW}),
}
each_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture
def device():
    return "cpu"


def boxes_for(case, device):
    if CASES[case][0] not in ("roi_align", "crop_and_resize"):
        return ()
    boxes = [[0.11, 0.07, 0.83, 0.91], [0.31, -0.23, 1.17, 0.59], [0.05, 0.41, 0.61, 0.97]]
    return torch.tensor(boxes, dtype=torch.float64).to(device), torch.tensor([1, 0, 1]).to(device)


def layer_of(case, device, **changes):
    name, _, options = CASES[case]
    boxes = boxes_for(case, device)
    return lambda x: getattr(pt, name)(x, *boxes, **options | changes)


def values_of(case, device):
    """The layer without any indices."""
    layer = layer_of(case, device)
    return lambda x: as_tuple(layer(x))[0]


def input_of(case, device, **options):
    return normal(*CASES[case][1], device=device, **options)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = pt.MaxPool(3, 2, "same", layout="NCHW")
        self.blur = pt.AvgPool(2, 1, 1, layout="NCHW", dilation=2, ceil_mode=True)
        self.shuffle = pt.DepthToSpace(2, layout="NCHW", mode="CRD")
        self.align = pt.RoiAlign(2, layout="NCHW", aligned=True, spatial_scale=4.0)

    def forward(self, x, boxes, box_indices):
        features = self.shuffle(self.blur(self.pool(x)))
        resized = pt.adaptive_avg_pool(features, x.shape[2:], layout="NCHW")
        return self.align(resized, boxes, box_indices)


def check_compiled(backend, device):
    network = Network()
    compiled = torch.compile(network, backend=backend, fullgraph=True, dynamic=True)
    boxes = boxes_for("roi", device)
    for index, shape in enumerate([(2, 8, 9, 11), (3, 8, 14, 12)]):
        x = channels_last(normal(*shape, device=device)).requires_grad_()
        # The second shape must find the first one's graph.
        stance = "fail_on_recompile" if index else "default"
        with torch.compiler.set_stance(stance), counting() as runs:
            found = compiled(x, *boxes)
            (dx,) = torch.autograd.grad(found, x, torch.ones_like(found))
        expected = network(x, *boxes)
        assert torch.equal(found, expected)
        assert torch.equal(dx, torch.autograd.grad(expected, x, torch.ones_like(found))[0])
        assert runs["roi_align"] == runs["max_pool_grad"] == 1


class TestFunctions:
    @each_case
    def test_results_are_poolkits(self, case, device):
        name, _, options = CASES[case]
        module = getattr(pt, name.title().replace("_", ""))(**options)
        module = pickle.loads(pickle.dumps(module))
        for dtype in FLOATS:
            x = input_of(case, device, dtype=dtype)
            expected = getattr(poolkit, name)(x.cpu().double(), *boxes_for(case, "cpu"), **options)
            with counting() as runs:
                found = layer_of(case, device)(x)
            assert runs == {name: 1}
            assert (as_tuple(found)[0].dtype, as_tuple(found)[0].device) == (dtype, x.device)
            assert_close(found, expected)
            assert_close(module(x, *boxes_for(case, device)), expected)

    @each_case
    def test_derivatives(self, case, device):
        x, layer = input_of(case, device).requires_grad_(), values_of(case, device)
        is_smooth = case != "roi-max"
        checks = {"fast_mode": True, "check_batched_grad": False}
        assert torch.autograd.gradcheck(layer, x, check_forward_ad=is_smooth, **checks)
        if is_smooth:
            assert torch.autograd.gradgradcheck(layer, x, check_fwd_over_rev=True, **checks)

    @each_case
    def test_function_transforms(self, case, device):
        def loss(x):
            return layer(x.sin()).pow(3).sum()

        x, layer = input_of(case, device), values_of(case, device)
        t = input_of(case, device, seed=1)
        samples = torch.stack([x, t], 1)
        for count in (2, 0):
            found = torch.vmap(layer, in_dims=1)(samples[:, :count])
            assert_close(found, torch.stack([layer(x), layer(t)])[:count])
        expected = [torch.autograd.functional.vjp(loss, source)[1] for source in (x, t)]
        assert_close(torch.vmap(torch.func.grad(loss), in_dims=1)(samples), torch.stack(expected))
        if case != "roi-max":
            curvature = torch.autograd.functional.vhp(loss, x, t)[1]
            assert_close(torch.func.jvp(torch.func.grad(loss), (x,), (t,))[1], curvature)
            twice = torch.func.jvp(lambda x: torch.func.jvp(loss, (x,), (t,))[1], (x,), (t,))[1]
            assert_close(twice, (curvature * t).sum())

    def test_opcheck(self, device):
        class Log(TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                if func.namespace == "poolkit":
                    calls.setdefault(func, args)
                return func(*args, **kwargs or {})

        calls = {}
        for case, (name, _, options) in CASES.items():
            x = channels_last(input_of(case, device)).requires_grad_()
            boxes = boxes_for(case, device)
            sources = [x, boxes[0].requires_grad_()] if case == "crop" else [x]
            with Log():
                y = as_tuple(getattr(pt, name)(x, *boxes, **options))[0]
                torch.autograd.grad(y.sum(), sources)
                if case != "roi-max":
                    torch.func.jvp(values_of(case, device), (x.detach(),), (x.detach(),))
        registered = {n for n in torch._C._dispatch_get_all_op_names() if n.startswith("poolkit::")}
        assert {op.name() for op in calls} == registered
        last = ("poolkit::roi_align_max_grad", "poolkit::crop_and_resize_grad_boxes")
        for op, arguments in calls.items():
            leaves = [a.detach() if isinstance(a, torch.Tensor) else a for a in arguments]
            for schema, leaf in zip(op._schema.arguments, leaves, strict=True):
                if schema.name in ("x", "dy", "ddx") and op.name() not in last:
                    leaf.requires_grad_()
            torch.library.opcheck(op, tuple(leaves))

    def test_compiles_into_one_graph(self, device):
        check_compiled("aot_eager", device)

    def test_memory_formats_and_empty_batches(self, device):
        for case in ("max", "avg-dilated", "adaptive-avg", "unshuffle", "roi", "crop"):
            layer = layer_of(case, device)
            x = channels_last(input_of(case, device)).requires_grad_()
            y = layer(x)
            (dx,) = torch.autograd.grad(y, x, y)
            assert y.stride(1) == dx.stride(1) == 1
            assert layer(x.contiguous()).is_contiguous()
            name, _, options = CASES[case]
            boxes = [tensor[:0] for tensor in boxes_for(case, device)]
            empty = getattr(pt, name)(x if boxes else x[:0], *boxes, **options)
            assert empty.shape == (0, *y.shape[1:])
            assert not torch.autograd.grad(empty.sum(), x)[0].any()

    def test_the_gradient_of_boxes(self, device):
        x, (boxes, box_indices) = input_of("crop", device), boxes_for("crop", device)
        crop = functools.partial(pt.crop_and_resize, box_indices=box_indices, **CASES["crop"][2])
        assert torch.autograd.gradcheck(crop, (x.requires_grad_(), boxes.requires_grad_()))
        (gradient,) = torch.autograd.grad(crop(x, boxes).sum(), boxes, create_graph=True)
        with pytest.raises(poolkit.UnsupportedError, match="only a first derivative"):
            gradient.sum().backward()
        with pytest.raises(poolkit.UnsupportedError, match="only a first derivative"):
            torch.func.jvp(lambda boxes: crop(x, boxes), (boxes,), (boxes,))
        with pytest.raises(poolkit.UnsupportedError, match="only a first derivative"):
            torch.func.jvp(layer_of("roi-max", device), (x,), (x,))

    def test_roi_align_is_reproducible(self, device):
        x = normal(1, 8, 20, 20, dtype=torch.float32, device=device).requires_grad_()
        boxes = normal(300, 4, dtype=torch.float32, device=device).abs().cumsum(1)
        box_indices = torch.zeros(300, dtype=torch.int32, device=device)
        gradients, threads = [], torch.get_num_threads()
        for count in (1, 3, threads):
            torch.set_num_threads(count)
            y = pt.roi_align(x, boxes, box_indices, **ROI)
            gradients += torch.autograd.grad(y, x, y)
        assert all(torch.equal(gradients[0], other) for other in gradients[1:])

    def test_bad_boxes(self, device):
        x, (boxes, box_indices) = input_of("roi", device), boxes_for("roi", device)
        box_indices[1] = 2
        with pytest.raises(poolkit.InvalidArgumentError, match="roi_align: box_indices") as caught:
            pt.roi_align(x, boxes, box_indices, **ROI)
        assert (caught.value.argument, caught.value.value) == ("box_indices", 2)
        y = pt.roi_align(x, boxes, box_indices, **ROI, check=False)
        assert y.flatten(1).any(1).tolist() == [True, False, True]
        with pytest.raises(poolkit.InvalidArgumentError, match="aligned must be True or False"):
            layer_of("roi", device, aligned=None)(x)
        for wrong in (box_indices[:2], box_indices.float()):
            with pytest.raises(poolkit.InvalidArgumentError, match="box_indices"):
                pt.roi_align(x, boxes, wrong, **ROI)

    def test_autocast_keeps_the_dtype(self, device):
        for case in ("max", "avg-dilated", "roi"):
            for dtype in (torch.float32, torch.bfloat16):
                x, layer = input_of(case, device, dtype=dtype), layer_of(case, device)
                with torch.autocast(device, torch.bfloat16):
                    found = layer(x)
                assert found.dtype == dtype
                assert torch.equal(found, layer(x))


def test_compiles_with_inductor():
    check_compiled("inductor", "cpu")


def test_symbolic_tracing():
    x, pool = normal(2, 3, 7, 7), torch.nn.Sequential(pt.MaxPool(**SAME))
    assert torch.equal(torch.fx.symbolic_trace(pool)(x), pool(x))


def test_what_pytorch_can_also_express():
    x = normal(2, 8, 6, 6)
    same = F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-np.inf), 3, 2)
    assert torch.equal(pt.max_pool(x, **SAME), same)
    dilated = F.conv2d(x, x.new_full((8, 1, 2, 2), 0.25), dilation=2, groups=8)
    assert_close(pt.avg_pool(x, 2, 1, dilation=2, **NCHW), dilated)
    volume = x.view(2, 8, 3, 3, 4)
    shuffled = volume.view(2, 2, 2, 2, 3, 3, 4).permute(0, 4, 1, 5, 2, 6, 3).reshape(2, 1, 6, 6, 8)
    assert torch.equal(pt.depth_to_space(volume, 2, layout="NCDHW", mode="CRD"), shuffled)


def test_symbolic_shapes_follow_the_plans():
    mode = FakeTensorMode(shape_env=ShapeEnv(duck_shape=False))
    cases = [
        (name, shape, options)
        for name, shape, options in CASES.values()
        if "crop" not in name and "roi" not in name
    ]
    cases.append(("depth_to_space", (2, 8, 3, 5, 4), {"block": 2, "layout": "NCHW_VECT_C"}))
    for seed in geometry.seeds(24):
        random = np.random.default_rng(seed)
        length = random.choice([1, 2, 4])
        options = {
            name: random.integers(1, 5, length) for name in ("window", "strides", "dilation")
        }
        paddings = ["valid", "SAME", "same_lower", *[random.integers(0, 5, (length, 2))] * 3]
        options |= {"padding": paddings[seed % 6], "ceil_mode": bool(random.integers(2))}
        options["layout"] = str(random.choice(["NCHW", "nhwc", "WCHN"]))
        cases.append(("avg_pool", random.integers(2, 12, 4), options))
    for name, shape, options in cases:
        x = normal(*shape)
        with mode:
            fake = as_tuple(getattr(pt, name)(mode.from_tensor(x, static_shapes=False), **options))[
                0
            ]
        real = as_tuple(getattr(pt, name)(x, **options))[0]
        assert [int(extent) for extent in fake.shape] == list(real.shape), (shape, options)
        assert real.shape == as_tuple(getattr(poolkit, name)(x, **options))[0].shape


@pytest.mark.parametrize(
    ("changes", "argument"),
    [
        ({"window": 0}, "window"),
        ({"window": 1.5}, "window"),
        ({"window": 2**70}, "window"),
        ({"strides": (1, 0)}, "strides"),
        ({"strides": (1, 1, 1)}, "strides"),
        ({"dilation": -1}, "dilation"),
        ({"padding": "full"}, "padding"),
        ({"padding": "given"}, "padding"),
        ({"padding": [(1, 1, 1)]}, "padding"),
        ({"padding": []}, "padding"),
        ({"padding": -1}, "padding"),
        ({"layout": None}, "layout"),
        ({"layout": "NCW"}, "rank|layout"),
        ({"divisor": 0}, "divisor"),
        ({"ceil_mode": None}, "ceil_mode"),
        ({"x": np.zeros((1, 1, 4, 4))}, "x"),
    ],
)
def test_bad_arguments(changes, argument):
    for device in ("cpu", "meta"):
        with pytest.raises(poolkit.InvalidArgumentError, match=f"avg_pool: .*({argument})"):
            pt.avg_pool(**{"x": normal(1, 1, 4, 4, device=device), **SAME} | changes)


def test_other_dtypes():
    x = torch.arange(32).view(1, 2, 4, 4)
    assert torch.equal(pt.min_pool(x, 2, **NCHW), x[..., ::2, ::2])
    assert layer_of("crop", "cpu")(torch.ones(2, 1, 4, 4, dtype=torch.uint8)).dtype == torch.float32
    for dtype in (torch.complex64, torch.float8_e4m3fn):
        moved = pt.space_to_depth(x.to(dtype), 2, mode="CRD", **NCHW)
        assert torch.equal(
            moved.to(torch.cfloat), F.pixel_unshuffle(x, 2).to(dtype).to(torch.cfloat)
        )
        with pytest.raises(poolkit.UnsupportedError, match="dtype"):
            pt.max_pool(x.to(dtype), 2, **NCHW)


def test_signatures_are_those_of_poolkit():
    def defaults(function, *unshared):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters if p.name not in unshared]

    for name in {name for name, _, _ in CASES.values()}:
        function = getattr(pt, name)
        # Compact indices are for a caller's own backward pass, which here is autograd's job.
        plain = defaults(getattr(poolkit, name), "out", "name", "compact_indices")
        assert defaults(function) == plain
        module = getattr(pt, name.title().replace("_", ""))
        assert defaults(module) == defaults(function, "x", "boxes", "box_indices")
    assert repr(pt.DepthToSpace(2, **NCHW)) == "DepthToSpace(block=2, layout='NCHW', mode='DCR')"


def test_the_sign_of_a_zero_option_picks_its_own_plan():
    x, outside, image = torch.ones(1, 1, 2, 2), torch.full((1, 4), 3.0), torch.tensor([0])
    for zero in (0.0, -0.0, 0.0):
        crop = poolkit.torch.crop_and_resize(
            x, outside, image, 1, layout="NCHW", extrapolation_value=zero
        )
        assert str(crop.item()) == str(zero)
