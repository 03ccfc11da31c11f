"""The native kernels behind `enable`: compact indices, boxed calls and small ones."""

import functools
import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import func
from torch.autograd import forward_ad, grad
from torch.autograd.graph import saved_tensors_hooks

import geometry
import poolkit
import poolkit.torch
from poolkit import _core
from poolkit.torch import _internals, _kernels
from torch_cases import (
    FLOATS,
    arranged,
    assert_close,
    channels_last,
    counting,
    enabled,
    format_of,
    normal,
)
from torch_layers import LAYERS, outcome, random_pool
from torch_modes import Boxed, DispatchLog, assert_same, leaf

aten = torch.ops.aten

MAX_POOLS = {
    "1-D": (lambda x: F.max_pool1d(x, 3, 2, 1, 2), (2, 3, 11)),
    "2-D": (lambda x: F.max_pool2d(x, (2, 3), (1, 2), 1, (2, 1), ceil_mode=True), (2, 3, 6, 8)),
    "2-D, no batch": (lambda x: F.max_pool2d(x, 3, 2), (3, 7, 8)),
    "3-D": (lambda x: F.max_pool3d(x, (3, 2, 4), 2, (1, 0, 2)), (2, 3, 5, 4, 7)),
}
each_max_pool = pytest.mark.parametrize(("pool", "shape"), MAX_POOLS.values(), ids=MAX_POOLS)


@pytest.fixture
def device():
    return "cpu"


def saved_index_types(function, x):
    seen = []
    with saved_tensors_hooks(lambda t: seen.append(t.dtype) or t, lambda t: t):
        function(leaf(x))
    return [dtype for dtype in seen if not dtype.is_floating_point]


# Each takes a result, its input and its gradient, and runs a backward pass in its own way.


def after_disable(y, x, dy):
    poolkit.torch.disable()
    return grad(y, x, dy)


def in_inference_mode(y, x, dy):
    with torch.inference_mode():
        return grad(y, x, dy)


def after_disable_in_inference_mode(y, x, dy):
    poolkit.torch.disable()
    return in_inference_mode(y, x, dy)


def twice(y, x, dy):
    (dx,) = grad(y, x, dy := leaf(dy), create_graph=True)
    return dx, *grad(dx, dy, x.detach())


def in_a_mode(y, x, dy):
    with DispatchLog([]):
        return grad(y, x, dy)


def with_a_tangent(y, x, dy):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(grad(y, x, forward_ad.make_dual(dy, -dy))[0]))


def of_a_subclass(y, x, dy):
    return grad(y, x, Boxed(dy))[0].content


def mapped(y, x, dy):
    return func.vmap(lambda each: grad(y, x, each))(torch.stack([dy, -2 * dy]))


def transformed(y, x, dy):
    return func.jvp(lambda each: grad(y, x, each, create_graph=True)[0], (dy,), (-dy,))


BACKWARD_PASSES = [
    *(after_disable, in_inference_mode, after_disable_in_inference_mode, twice, in_a_mode),
    *(with_a_tangent, of_a_subclass, mapped, transformed),
]


class TestCompactIndices:
    @each_max_pool
    def test_training_saves_a_byte_for_each_result(self, pool, shape, device):
        x = normal(*shape, device=device)
        assert saved_index_types(pool, x) == [torch.int64]
        with enabled(device):
            assert saved_index_types(pool, x) == [torch.uint8]

    def test_other_indices_are_pytorchs(self, device):
        x = normal(1, 2, 17, 17, device=device)
        with enabled(device) as runs:
            assert saved_index_types(lambda x: F.max_pool2d(x, (15, 17)), x) == [torch.uint8]
            assert saved_index_types(lambda x: F.max_pool2d(x, 16), x) == [torch.int64]
            assert F.max_pool2d(leaf(x), 2, return_indices=True)[1].dtype == torch.int64
        assert runs == {"max_pool": 3}

    def test_a_hook_may_ask_for_indices_meanwhile(self, device):
        found = []

        def pack(tensor):
            if tensor.is_floating_point():
                found.append(F.max_pool2d(tensor, 2, return_indices=True)[1].dtype)
            return tensor

        with enabled(device), saved_tensors_hooks(pack, lambda t: t):
            F.max_pool2d(leaf(normal(1, 2, 4, 4, device=device)), 2)
        assert found == [torch.int64]

    @pytest.mark.filterwarnings("ignore:.*(performance drop|torch.jit.script)")
    @each_max_pool
    def test_any_backward_pass_may_follow(self, pool, shape, device):
        def observed(backward, x):
            y = pool(x := leaf(x))
            return backward(y, x, normal(*y.shape, seed=1, device=device))

        x = normal(*shape, device=device)
        for backward, source in itertools.product(BACKWARD_PASSES, (x, channels_last(x))):
            stock = observed(backward, source)
            with enabled(device) as runs:
                assert_same(observed(backward, source), stock)
            assert runs["max_pool"] == 1, backward.__name__

    @pytest.mark.filterwarnings("ignore")
    def test_compiled_autograd(self, device):
        pool, shape = MAX_POOLS["2-D"]
        x = leaf(normal(*shape, device=device))
        (expected,) = grad(pool(x).square().sum(), x)
        with enabled(device) as runs:
            loss = pool(x).square().sum()
            with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager")):
                loss.backward()
        assert runs["max_pool"] == 1
        assert_close(x.grad, expected)


def test_boxed_calls_are_served_and_declined_alike():
    x, dy = normal(2, 4, 6, 6), normal(2, 4, 3, 3)
    window, indices = ([2, 2], [2, 2], [0, 0]), F.max_pool2d(x, 2, return_indices=True)[1]
    served = [
        (aten.max_pool2d, x, [3], [], [1], [2], True),
        (aten.max_pool2d_with_indices, x, [2, 3]),
        (aten.max_pool2d_with_indices_backward, dy, x, *window, [1, 1], False, indices),
        (aten.avg_pool2d, x, [3, 3], [2, 2], [1, 1], True, False),
        (aten.avg_pool2d_backward, dy, x, *window, False, True, -3),
        (aten.adaptive_max_pool2d, x, [4, 5]),
        (aten.adaptive_max_pool2d_backward, dy, x, indices),
        (aten._adaptive_avg_pool2d, x, [4, 5]),
        (aten._adaptive_avg_pool2d_backward, dy, x),
        (aten.pixel_unshuffle, x, 3),
    ]
    declined = [
        (aten.avg_pool2d, x.long(), [2]),
        (aten.avg_pool2d, x, [2], [2**31]),
        (aten.avg_pool2d, x.to(torch.complex64), [2]),
        (aten.max_pool2d, x[0, 0], [2]),
        (aten._adaptive_avg_pool2d, x, [-1, 2]),
        (aten.pixel_shuffle, x, 3),
    ]
    references = x._use_count()
    # Autograd's kernels would unbox the call first.
    with torch.inference_mode():
        stock = [outcome(*call) for call in served + declined]
        with enabled() as runs:
            assert_same([outcome(*call) for call in served + declined], stock)
    assert runs.total() == len(served)
    assert x._use_count() == references


@pytest.mark.parametrize("seed", geometry.seeds(3))
def test_small_gradients_from_compact_indices_have_stocks_bits(seed):
    """These are added up as stock does it, and without a plan."""
    random, compact = np.random.default_rng(seed), 0
    for case in range(40):
        pool, shape = random_pool("max_pool", random)
        pool.keywords["return_indices"] = False
        x = leaf(arranged(normal(*shape, seed=case, dtype=FLOATS[case % 2]), random))
        stock = pool(x)
        dy = arranged(normal(*stock.shape, dtype=x.dtype), random)
        (expected,) = grad(stock, x, dy)
        with enabled():
            y = pool(x)
        planned = _core.TorchKernels.translation_count()
        with enabled(serves_all=False) as runs:
            (found,) = grad(y, x, dy, retain_graph=True)
        # This one widens the indices.
        (widened,) = grad(y, x, dy)
        assert torch.equal(found, expected), (pool, shape)
        assert torch.equal(widened, expected), (pool, shape)
        assert format_of(found) == format_of(expected)
        compact += runs.total() == 1 and _core.TorchKernels.translation_count() == planned
    assert compact > 30


def test_large_gradients_from_compact_indices_on_several_threads():
    x, before = normal(3, 20, 45, 47, dtype=torch.float32), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        for source in (x, channels_last(x), x.view(1, 1, -1, 47), x.view(60, 1, 3, -1)):
            function = functools.partial(F.max_pool2d, leaf_x := leaf(source), 3, 2, 1)
            expected = [
                grad(function().square().sum(), leaf_x, create_graph=c) for c in (False, True)
            ]
            with enabled(serves_all=False) as runs:
                found = [
                    grad(function().square().sum(), leaf_x, create_graph=c) for c in (False, True)
                ]
            assert runs == {"max_pool": 2, "max_pool_grad": 1}
            assert_same(found, expected)
    finally:
        torch.set_num_threads(before)


def test_what_stock_does_as_fast_is_left_to_it():
    for shape, is_taken in (((1, 4, 8, 8), False), ((2, 64, 48, 48), True)):
        x = normal(*shape, dtype=torch.float32)
        layers = [LAYERS[name][1] for name in ("max2", "avg2", "adaptive-avg2", "shuffle")]
        with enabled(serves_all=False) as runs:
            for layer in layers:
                layer(x)
        assert runs.total() == is_taken * len(layers)
    with enabled(serves_all=False) as runs:
        F.max_pool2d(leaf(x), 2, return_indices=True)[0].sum().backward()
        F.max_pool2d(leaf(channels_last(x)), 2).sum().backward()
    assert runs == {"max_pool": 2, "max_pool_grad": 1}


def test_wrong_calls_keep_their_errors_whatever_their_size():
    x, dy = normal(2, 8, 32, 32), normal(2, 8, 16, 16)
    taps, window = torch.zeros_like(dy, dtype=torch.uint8), ([2, 2], [2, 2], [0, 0], [1, 1], False)
    calls = [(F.max_pool2d, x, *wrong) for wrong in ((0,), (2, 0), (33,), ([2] * 3,), (2, 2, 2))]
    calls += [(aten._adaptive_avg_pool2d, x, size) for size in ([-1, 2], [2, 2, 2])]
    calls += [(F.pixel_shuffle, x, 0), (F.pixel_unshuffle, x.flatten(), 2)]
    calls += [(aten.max_pool2d_with_indices_backward, dy, x, *window, taps[..., 1:])]
    stock = [outcome(*call) for call in calls]
    with enabled(serves_all=False) as runs:
        assert [outcome(*call) for call in calls] == stock
        dx = aten.max_pool2d_with_indices_backward(dy, x, *window, taps + 4)
    assert all(isinstance(error, list) for error in stock)
    assert runs == {"max_pool_grad": 1}
    # A tap that the window lacks is skipped.
    assert not dx.any()


def test_a_thousand_shapes_are_each_translated_once():
    inputs = [torch.ones(1, 1, *size) for size in itertools.product(range(2, 42), range(2, 27))]
    made = []
    with enabled() as runs:
        for _ in range(2):
            before = _core.TorchKernels.translation_count()
            for x in inputs:
                grad(F.avg_pool2d(F.max_pool2d(x.requires_grad_(), 2), 1, 3).sum(), x)
            made.append(_core.TorchKernels.translation_count() - before)
    assert runs.total() == 8 * len(inputs)
    assert made[0] > 2 * len(inputs)
    assert made[1] == 0


def test_a_kernel_of_the_programs_own_is_left_in_place():
    x, library = normal(1, 1, 4, 4), torch.library.Library("aten", "IMPL")
    _kernels.connect()
    library.impl("avg_pool2d", lambda x, *_: x + 1, "CPU")
    try:
        with enabled() as runs:
            assert torch.equal(F.avg_pool2d(x, 2), x + 1)
            F.max_pool2d(x, 2)
    finally:
        library._destroy()
    assert runs == {"max_pool": 1}


def test_another_schema_is_refused(monkeypatch):
    monkeypatch.setattr(_internals, "signature_of", lambda name: "Tensor -> Tensor")
    with pytest.raises(poolkit.UnsupportedError, match=r"its aten::\w+ is \(Tensor -> Tensor\)"):
        _kernels.check_signatures()


@pytest.mark.skipif(torch.version.cuda is None, reason="this PyTorch has no CUDA kernels")
def test_cuda_kernels_are_replaced_and_restored_apart_from_the_cpus():
    def replaced():
        table = torch._C._dispatch_dump_table("aten::pixel_shuffle").splitlines()
        return {line.partition(":")[0] for line in table if "poolkit:0" in line}

    for cpu, cuda in ((True, True), (True, False), (False, False)):
        _kernels.connect().replace(cpu, cuda)
        with counting() as runs:
            F.pixel_shuffle(normal(1, 64, 32, 32), 2)
        assert replaced() == set(itertools.compress(("CPU", "CUDA"), (cpu, cuda)))
        assert runs.total() == cpu
