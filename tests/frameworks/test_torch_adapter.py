"""PyTorch with poolkit enabled, against itself without. The classes also run on CUDA."""

import math
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import geometry
from torch_cases import (
    FLOATS,
    arranged,
    as_tuple,
    assert_close,
    channels_last,
    enabled,
    normal,
)
from torch_layers import (
    GRADIENTS,
    LAYERS,
    POOLS,
    SHUFFLES,
    each_layer,
    outcome,
    random_pool,
    random_shuffle,
)

aten = torch.ops.aten


@pytest.fixture
def device():
    return "cpu"


def forward_and_backward(function, x, seed):
    """The results of inference, then those of training, and then the gradient."""
    with torch.inference_mode(seed % 2 == 0):
        inferred = as_tuple(function(x))
    x = x.detach().requires_grad_()
    trained = as_tuple(function(x))
    # Multiples of 1/8, which every dtype holds.
    dy = (normal(*trained[0].shape, seed=seed) * 8).round().div(8).to(x.device, x.dtype)
    dy = arranged(dy, np.random.default_rng(seed))
    return (*inferred, *trained, *torch.autograd.grad(trained[0], x, dy))


def format_of(tensor):
    """Views and `mean` give axes of extent 1, and empty tensors, strides that vary by release."""
    strides = [s for s, extent in zip(tensor.stride(), tensor.shape, strict=True) if extent > 1]
    return tensor.dtype, tensor.device, tensor.shape, strides if tensor.numel() else None


def check_random_case(op, seed, device):
    """Returns whether stock has a kernel for the case's dtype."""
    random = np.random.default_rng(seed)
    function, shape = (random_pool if op in POOLS else random_shuffle)(op, random)
    x = arranged(normal(*shape, seed=seed, dtype=FLOATS[seed % 4], device=device), random)
    stock = outcome(forward_and_backward, function, x, seed)
    with enabled(device) as runs:
        found = outcome(forward_and_backward, function, x, seed)
    case = f"{function} on {x.dtype} {x.shape} {x.stride()}"
    if isinstance(stock, list) or isinstance(found, list):
        assert found == stock, case
        return False
    assert runs == {op: 2, GRADIENTS[op]: 1}, case
    formats = [list(map(format_of, results)) for results in (found, stock)]
    if op == "adaptive_avg_pool" and set(function.keywords["output_size"]) == {1}:
        # Stock's is the gradient of `mean`, which has no regard for the input's format.
        formats = [results[:-1] for results in formats]
    assert formats[0] == formats[1], case
    # In half precision, stock rounds a gradient after each term.
    assert_close(found, forward_and_backward(function, x.cpu().double().contiguous(), seed))
    return True


class TestAgainstStock:
    @pytest.mark.parametrize("op", GRADIENTS)
    def test_random_cases(self, op, device):
        outcomes = [outcome(check_random_case, op, seed, device) for seed in geometry.seeds(120)]
        failures = [f"seed {i}: {o[1][:600]}" for i, o in enumerate(outcomes) if type(o) is list]
        assert not failures, "\n".join(failures)
        assert sum(outcomes) >= 0.7 * len(outcomes)

    @each_layer
    def test_strides_of_every_axis(self, op, layer, shape, device):
        x = normal(*shape, dtype=torch.float32, device=device)
        for source in (x, channels_last(x)):
            stock = layer(source)
            with enabled(device) as runs:
                assert layer(source).stride() == stock.stride()
            assert runs == {op: 1}

    @pytest.mark.parametrize(
        "dtype", [torch.uint8, torch.int8, torch.int32, torch.int64, torch.bool, torch.complex64]
    )
    def test_other_dtypes(self, dtype, device):
        for op, layer, shape in LAYERS.values():
            x = (normal(*shape, device=device) * 40).long().to(dtype)
            stock = outcome(layer, x)
            with enabled(device) as runs:
                found = outcome(layer, x)
            if isinstance(stock, list):
                assert found == stock
            else:
                assert found.dtype == stock.dtype
                assert torch.equal(found, stock)
            assert runs == ({} if isinstance(stock, list) or "avg" in op else {op: 1})

    def test_other_batch_axes(self, device):
        cases = [(LAYERS[name], ()) for name in LAYERS]
        cases += [
            (LAYERS[name], (2, 3, 1, 1, 1, 1, 2)[:n])
            for name in LAYERS
            if "shuffle" in name
            for n in (2, 7)
        ]
        for (op, layer, shape), batch in cases:
            x = normal(*batch, *shape[1:], device=device)
            stock = layer(x)
            with enabled(device) as runs:
                found = layer(x)
            assert runs == {op: 1}
            assert format_of(found) == format_of(stock)
            assert_close(found, stock)

    def test_errors(self, device):
        def tensor(*shape, dtype=torch.float32):
            return normal(*shape, dtype=dtype, device=device)

        calls = []
        for rank in (1, 2, 3):
            x = tensor(2, 4, *[4] * rank)
            inputs = [tensor(4), x[None], x[:, :0], x[0, :0], x[..., :0]]
            for name in ("max_pool", "avg_pool"):
                pool = getattr(F, f"{name}{rank}d")
                wrong = [(0,), (-1,), (2, 0), (2, -1), (2, 1, 2), (2, 1, -1), (9,), (2**31,)]
                wrong += [([2] * 4,), (2, [1] * 4), (2, 1, [0] * 4), ([],)]
                calls += [(pool, x, *arguments) for arguments in wrong]
                calls += [(pool, source, 2) for source in inputs]
            calls += [(getattr(F, f"max_pool{rank}d"), x, 2, 1, 0, 0)]
            for name in ("adaptive_max_pool", "adaptive_avg_pool"):
                pool = getattr(aten, f"{name}{rank}d")
                calls += [(pool, x, [-1] * rank), (pool, x, [2] * 4)]
                calls += [(pool, source, [2] * rank) for source in (tensor(4), x[..., :0])]
        x, y = tensor(2, 4, 4, 4), tensor(2, 4, 2, 2)
        indices, window = torch.zeros_like(y, dtype=torch.int64), ([2, 2], [2, 2], [0, 0])
        calls += [
            (F.avg_pool2d, x, 2, 2, 0, False, True, 0),
            (F.avg_pool3d, x[None], 5, 1, 2),
            *((shuffle, x, block) for shuffle in SHUFFLES.values() for block in (0, -1, 3)),
            *((shuffle, x[0, 0], 2) for shuffle in SHUFFLES.values()),
            (aten.avg_pool2d_backward, x, x, *window, False, True, None),
            (aten.avg_pool2d_backward, y.double(), x, *window, False, True, None),
            (aten.max_pool2d_with_indices_backward, x, x, *window, [1, 1], False, indices),
            (aten.max_pool2d_with_indices_backward, y, x, *window, [1, 1], False, indices[:, :2]),
        ]
        stock = [outcome(*call) for call in calls]
        with enabled(device) as runs:
            found = [outcome(*call) for call in calls]
        assert [index for index, error in enumerate(stock) if not isinstance(error, list)] == []
        assert found == stock
        assert not runs

    def test_the_first_nan_wins(self, device):
        x = torch.tensor([[[1, math.nan, 5, math.nan]]], device=device)
        with enabled(device):
            y, index = F.max_pool1d(x, 4, return_indices=True)
        assert y.isnan().item()
        assert index.item() == 1
        assert F.max_pool1d(x, 4, return_indices=True)[1].item() == 3

    def test_a_window_that_misses_every_cell(self, device):
        x = torch.ones(1, 1, 2, device=device, requires_grad=True)
        with enabled(device):
            y, index = F.max_pool1d(x, 2, 1, 1, dilation=3, return_indices=True)
            y.sum().backward()
        assert (y.item(), index.item(), x.grad.tolist()) == (-math.inf, -1, [[[0, 0]]])


class TestTransforms:
    @each_layer
    def test_derivatives_and_vmap(self, op, layer, shape, device):
        def loss(x):
            return layer(x).pow(3).sum()

        def dual_tangent(x, t):
            with forward_ad.dual_level(), torch.no_grad():
                return forward_ad.unpack_dual(layer(forward_ad.make_dual(x, t))).tangent

        def double_backward(x, t):
            x = x.clone().requires_grad_()
            (dx,) = torch.autograd.grad(loss(x), x, create_graph=True)
            return torch.autograd.grad(dx, x, t)[0]

        transforms = [
            dual_tangent,
            double_backward,
            lambda x, t: torch.func.jvp(layer, (x,), (t,))[1],
            lambda x, t: torch.func.jvp(torch.func.grad(loss), (x,), (t,))[1],
            lambda x, t: torch.vmap(layer, in_dims=1)(torch.stack([x, t], 1)),
            lambda x, t: torch.vmap(torch.func.grad(loss))(torch.stack([x, t])),
        ]
        x, t = normal(*shape, device=device), normal(*shape, seed=1, device=device)
        is_global = layer(x).shape[-1] == 1
        for index, transform in enumerate(transforms):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*(performance drop|torch.jit.script)")
                stock = transform(x, t)
                with enabled(device) as runs:
                    found = transform(x, t)
            assert_close(found, stock)
            assert stock.any()
            # Under torch.func a single bin stays `mean`.
            assert runs[op] or (is_global and index >= 2)

    @each_layer
    def test_autocast(self, op, layer, shape, device):
        for is_trained in (False, True):
            x = normal(*shape, dtype=torch.bfloat16, device=device).requires_grad_(is_trained)
            with torch.autocast(device, torch.bfloat16):
                stock = layer(x)
                with enabled(device) as runs:
                    found = layer(x)
            assert runs == {op: 1}
            assert (found.dtype, found.requires_grad) == (stock.dtype, is_trained)
            assert_close(found, stock, torch.bfloat16)

    def test_gradients_are_reproducible_when_required(self, device):
        x = normal(2, 8, 31, 29, dtype=torch.float32, device=device).requires_grad_()
        torch.use_deterministic_algorithms(True)
        try:
            with enabled(device):
                found = [
                    torch.autograd.grad(F.adaptive_avg_pool2d(x, 7).pow(2).sum(), x)[0]
                    for _ in range(2)
                ]
        finally:
            torch.use_deterministic_algorithms(False)
        assert torch.equal(*found)

    def test_modes_see_the_same_ops(self, device):
        class Log(TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                seen.append(func)
                return func(*args, **kwargs or {})

        for _, layer, shape in LAYERS.values():
            x, seen = normal(*shape, device=device), []
            with Log():
                stock = layer(x)
            expected, seen = seen, []
            with enabled(device), Log():
                found = layer(x)
            assert seen == expected
            assert_close(found, stock)

    def test_a_global_average_keeps_no_input(self, device):
        source = normal(2, 3, 4, 5, device=device).requires_grad_()
        with enabled(device) as runs:
            x = source + 1
            y = F.adaptive_avg_pool2d(x, 1)
            x.zero_()
            (dx,) = torch.autograd.grad(y.sum(), source)
        assert runs == {"adaptive_avg_pool": 1, "adaptive_avg_pool_grad": 1}
        assert_close(dx, torch.full_like(dx, 1 / 20))

    @pytest.mark.filterwarnings("ignore::FutureWarning")
    def test_composite_ops_are_still_decomposed(self, device):
        layers = torch.nn.MaxPool2d(2), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(2)
        model = torch.nn.Sequential(*layers, torch.nn.MaxPool1d(1))
        x = normal(2, 4, 8, 8, device=device)

        def decomposed():
            with torch.inference_mode():
                return torch.export.export(model, (x,)).run_decompositions().graph_module.code

        stock = decomposed()
        with enabled(device):
            assert decomposed() == stock
        with enabled(device) as runs, torch.inference_mode():
            model(x)
        assert runs == {"max_pool": 2, "adaptive_avg_pool": 1}

    def test_compiled_and_exported_programs(self, device):
        model = torch.nn.Sequential(
            torch.nn.MaxPool2d(3, 2, 1), torch.nn.PixelShuffle(2), torch.nn.AdaptiveAvgPool2d(1)
        )
        x = normal(2, 4, 9, 9, device=device)
        stock, program = model(x), torch.export.export(model, (x,)).graph_module.code
        graphs = []

        def backend(graph, inputs):
            graphs.append(graph)
            return graph

        @torch.compile(backend=backend)
        def with_a_break(x):
            # Only this frame is skipped, so Dynamo meets every Python kernel below it.
            return torch.compiler.disable(lambda x: F.avg_pool2d(x, 2), recursive=False)(x + 1)

        with enabled(device):
            assert torch.export.export(model, (x,)).graph_module.code == program
            for is_trained in (False, True):
                compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
                assert_close(compiled(x.clone().requires_grad_(is_trained)), stock)
        with enabled(device) as runs:
            assert_close(with_a_break(x), F.avg_pool2d(x + 1, 2))
        assert runs == {"avg_pool": 2}
        assert len(graphs) == 1
