"""PyTorch with poolkit enabled, against itself without. The classes also run on CUDA."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import geometry
from torch_cases import (
    FLOATS,
    arranged,
    as_tuple,
    assert_close,
    channels_last,
    enabled,
    format_of,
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
from torch_modes import USES, TestModes, assert_same  # noqa: F401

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
    is_mean = op == "adaptive_avg_pool" and set(function.keywords["output_size"]) == {1}
    assert runs == ({} if is_mean else {op: 2, GRADIENTS[op]: 1}), case
    assert list(map(format_of, found)) == list(map(format_of, stock)), case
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

    def test_integer_averages_are_truncated(self, device):
        x = torch.tensor([[[1, 2, 3, 4, -1, -2, -3, -4]]], device=device)
        stock = outcome(F.avg_pool1d, x, 2)
        with enabled(device) as runs:
            found = outcome(F.avg_pool1d, x, 2)
        assert not runs
        assert found.tolist() == [[[1, 3, -1, -3]]] if device == "cpu" else found == stock

    @pytest.mark.parametrize("dtype", FLOATS)
    def test_the_last_nan_wins_on_the_cpu(self, dtype, device):
        x = torch.tensor([[[1, math.nan, 5, -math.nan, math.inf, 2, 3, 4]]]).to(device, dtype)
        for pool, size in ((F.max_pool1d, 4), (F.adaptive_max_pool1d, 2)):
            with enabled(device) as runs:
                y, indices = pool(x.requires_grad_(), size, return_indices=True)
                (dx,) = torch.autograd.grad(y.sum(), x)
            assert runs.total() == 2
            assert y.isnan().tolist() == [[[True, False]]]
            expected = [3 if device == "cpu" else 1, 4]
            assert indices.flatten().tolist() == dx.nonzero()[:, 2].tolist() == expected

    def test_where_stock_is_wrong(self, device):
        volume = channels_last(torch.full((1, 2, 3, 2, 2), -math.inf, device=device))
        with enabled(device):
            _, indices = F.max_pool3d(volume, 2, 1, return_indices=True)
            unshuffled = F.pixel_unshuffle(torch.zeros(0, 2, 2, 4, device=device), 2)
        assert indices.flatten().tolist() == [0, 4, 0, 4]
        assert unshuffled.shape == (0, 8, 1, 2)

    def test_a_window_that_misses_every_element(self, device):
        def pooled(x):
            return F.max_pool2d(x, 2, 1, (0, 1), (1, 3), return_indices=True)

        # Stock's indices lie outside the windows, but inside the plane.
        x = normal(1, 1, 3, 2, device=device)
        stock = forward_and_backward(pooled, x, 0)
        with enabled(device):
            assert_close(forward_and_backward(pooled, x, 0), stock)
        assert stock[0].isneginf().all()
        # This one lies outside the input, where stock's backward would write.
        x = torch.ones(1, 1, 2, device=device, requires_grad=True)
        with enabled(device):
            F.max_pool1d(x, 2, 1, 1, dilation=3).sum().backward()
        assert x.grad.tolist() == [[[0, 0]]]


class TestTransforms:
    @pytest.mark.filterwarnings("ignore:.*(performance drop|torch.jit.script)")
    @each_layer
    def test_derivatives_and_vmap(self, op, layer, shape, device):
        x, t = normal(*shape, device=device), normal(*shape, seed=1, device=device)
        for name, use in USES.items():
            stock = use(layer, x, t)
            with enabled(device) as runs:
                assert_same(use(layer, x, t), stock)
            assert runs[op], name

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
            with enabled(device) as runs:
                found = [
                    torch.autograd.grad(F.adaptive_avg_pool2d(x, 7).pow(2).sum(), x)[0]
                    for _ in range(2)
                ]
        finally:
            torch.use_deterministic_algorithms(False)
        assert runs["adaptive_avg_pool_grad"] == 2
        assert torch.equal(*found)

    def test_a_global_average_may_be_differentiated_twice(self, device):
        x = torch.ones(1, 1, 2, 2, device=device, requires_grad=True)
        with enabled(device) as runs:
            y = F.adaptive_avg_pool2d(x, 1)
            y.sum().backward()
            (2 * y).sum().backward()
        assert x.grad.flatten().tolist() == [0.75] * 4
        assert not runs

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
        assert runs == {"max_pool": 2}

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
