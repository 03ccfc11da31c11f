"""Whole PyTorch programs with poolkit enabled: switching, odd tensors, threads and a model."""

import importlib.resources
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import timm
import torch
import torch.nn.functional as F
from PIL import Image

import poolkit
import poolkit.torch
from torch_cases import channels_last, counting, enabled, normal
from torch_layers import LAYERS, outcome


def test_enable_and_disable_may_be_repeated():
    x = normal(1, 1, 4, 4).requires_grad_()
    tables = [torch._C._dispatch_dump_table(f"aten::{n}") for n in ("max_pool2d", "avg_pool2d")]
    poolkit.torch.disable()
    with warnings.catch_warnings(), enabled() as runs:
        warnings.simplefilter("error")
        poolkit.torch.enable()
        y = F.max_pool2d(x, 2)
    assert runs == {"max_pool": 1}
    with counting() as runs:
        y.sum().backward()
        assert torch.equal(F.max_pool2d(x, 2), y)
    assert not runs
    assert x.grad.sum() == 4
    assert tables == [
        torch._C._dispatch_dump_table(f"aten::{n}") for n in ("max_pool2d", "avg_pool2d")
    ]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_may_be_asked_for_without_a_gpu():
    with enabled("cuda") as runs:
        F.max_pool2d(normal(1, 1, 4, 4), 2)
    assert runs == {"max_pool": 1}


def test_a_release_that_cannot_be_served(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch, "__version__", "2.9.1+cpu")
        with pytest.raises(poolkit.UnsupportedError, match=r"2\.10 or later, but this is 2\.9\.1"):
            poolkit.torch.enable()
    monkeypatch.delattr(torch._C, "_get_schema")
    with pytest.raises(poolkit.UnsupportedError, match=r"lacks torch\._C\._get_schema"):
        poolkit.torch.enable()


@pytest.mark.parametrize("index", [4, -2, 2**40, -(2**63)])
def test_a_bad_index_is_an_error(index):
    x, dy, window = normal(1, 1, 2, 2), normal(1, 1, 1, 1), ([2], [2], [0], [1], False)
    with enabled(serves_all=False), pytest.raises(RuntimeError, match="max_pool_grad: indices"):
        torch.ops.aten.max_pool2d_with_indices_backward(dy, x, *window, torch.tensor([[[[index]]]]))


def test_misaligned_tensors():
    x = normal(1, 2, 4, 4, dtype=torch.float32)
    moved = torch.frombuffer(bytearray(b"?" + x.numpy().tobytes()), dtype=x.dtype, offset=1)
    moved, expected = moved.view(x.shape), F.max_pool2d(x, 2)
    assert moved.data_ptr() % 4
    with enabled() as runs:
        assert torch.equal(F.max_pool2d(moved, 2), expected)
        assert torch.equal(poolkit.torch.max_pool(moved, 2, layout="NCHW"), expected)
    # PyTorch's own function leaves it to stock.
    assert runs == {"max_pool": 1}


def test_an_allocation_fails_as_in_stock():
    x = torch.zeros(1).expand(2**20, 2**20, 2**10, 2)
    with enabled(), pytest.raises(RuntimeError, match="can't allocate memory"):
        F.avg_pool2d(x, 2)


@pytest.mark.filterwarnings("ignore")
def test_other_kinds_of_tensor():
    class Marked(torch.Tensor):
        pass

    x = normal(2, 4, 6, 6, dtype=torch.float32)
    kinds = [x.as_subclass(Marked), torch.nn.Parameter(x), x.to_mkldnn(), x.to_sparse()]
    kinds += [torch._neg_view(x), torch._lazy_clone(x), x.to("meta"), x[:1, :1].expand(x.shape)]
    if hasattr(torch, "quantized_max_pool2d"):
        kinds.append(torch.quantize_per_tensor(x, 0.1, 100, torch.quint8))
    for name in ("max2", "avg2", "adaptive-avg2", "shuffle"):
        for source in kinds:
            stock = outcome(LAYERS[name][1], source)
            with enabled() as runs:
                found = outcome(LAYERS[name][1], source)
            assert runs or not isinstance(source, (Marked, torch.nn.Parameter))
            assert type(found) is type(stock)
            if isinstance(stock, list):
                assert found[0] is stock[0]
            else:
                # The text has the values to four places, and the layout and the device.
                assert str(found).partition(", grad_fn")[0] == str(stock).partition(", grad_fn")[0]


@pytest.mark.filterwarnings("ignore:Named tensors")
@pytest.mark.skipif(not hasattr(torch.Tensor, "names"), reason="this release has no named tensors")
def test_named_tensors_keep_their_names():
    x = normal(2, 4, 6, 6).refine_names(*"NCHW")
    calls = [(F.adaptive_avg_pool2d, x, 1), (F.max_pool1d, x[0], 2), (F.max_pool3d, x, 2)]
    calls += [(F.max_pool2d, source, 2) for source in (x, x.clone().requires_grad_())]
    calls += [(lambda x: F.max_pool2d(x, 2, return_indices=True)[1], x)]
    stock = [function(*arguments) for function, *arguments in calls]
    with enabled():
        found = [function(*arguments) for function, *arguments in calls]
    for a, b in zip(found, stock, strict=True):
        assert None not in a.names
        assert a.names == b.names
        assert torch.equal(a.rename(None), b.rename(None))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this release has no TorchScript")
def test_torchscript():
    x, pool = normal(2, 2, 6, 6), torch.nn.MaxPool2d(2)
    expected = pool(x)
    with enabled():
        modules = torch.jit.trace(pool, x), torch.jit.script(pool)
        with counting() as runs:
            assert all(torch.equal(module(x), expected) for module in modules)
    assert runs == {"max_pool": 2}


def test_a_nan_is_found_in_any_thread_s_share():
    x, before = normal(1, 4, 512, 512, dtype=torch.float32), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        for channel, row in ((0, 0), (1, 300), (3, 511)):
            marked = x.clone()
            marked[0, channel, row, -2:] = torch.nan
            with enabled() as runs:
                _, indices = F.max_pool2d(marked, (1, 2), return_indices=True)
            assert runs == {"max_pool": 1}
            assert indices[0, channel, row, -1] == row * 512 + 511
    finally:
        torch.set_num_threads(before)


def test_threads_may_share_the_kernels():
    inputs = [normal(4, 16, 64, 64 + seed % 2, seed=seed) for seed in range(8)]
    expected = [F.max_pool2d(x, 3, 2) for x in inputs]
    with enabled() as runs, ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: F.max_pool2d(x, 3, 2), inputs))
    assert runs == {"max_pool": 8}
    assert all(map(torch.equal, found, expected))


def test_the_threads_are_pytorchs():
    def processor_times():
        tasks = Path("/proc/self/task").iterdir()
        return {int(t.name): int((t / "schedstat").read_text().split()[0]) for t in tasks}

    x, before = normal(8, 64, 112, 112, dtype=torch.float32), torch.get_num_threads()
    try:
        with enabled() as runs:
            torch.set_num_threads(1)
            alone = F.avg_pool2d(x, 3, 1, 1)
            torch.set_num_threads(3)
            x.sum()
            started = processor_times()
            assert torch.equal(F.avg_pool2d(x, 3, 1, 1), alone)
            ended = processor_times()
    finally:
        torch.set_num_threads(before)
    assert runs == {"avg_pool": 2}
    assert set(ended) <= set(started)
    assert any(ended[t] > started[t] for t in ended if t != threading.get_native_id())


def test_resnet_18_on_a_photograph():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with Image.open(str(importlib.resources.files("skimage") / "data" / "chelsea.png")) as cat:
        batch = prepare(cat.convert("RGB"))[None]

    def logits_and_gradient(x):
        with torch.no_grad():
            logits = model(x)
        return logits, torch.autograd.grad(model(x).max(), model.conv1.weight)[0]

    for x in (batch, channels_last(batch)):
        stock = logits_and_gradient(x)
        with enabled() as runs:
            found = logits_and_gradient(x)
        assert runs == {"max_pool": 2, "max_pool_grad": 1}
        torch.testing.assert_close(found[0], stock[0], rtol=0, atol=0)
        # Where windows overlap, their gradients may be added in another order.
        torch.testing.assert_close(
            found[1], stock[1], rtol=0, atol=1e-5 * stock[1].abs().max().item()
        )
        assert "cat" in timm.data.ImageNetInfo().index_to_description(int(found[0].argmax()))
