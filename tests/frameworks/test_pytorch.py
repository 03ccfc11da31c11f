"""poolkit against PyTorch, on PyTorch's tensors."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import geometry
import poolkit

SEEDS = range(150)


def problem(seed, dilated):
    data, options = geometry.pooling(seed, dilated)
    x = torch.from_numpy(data)
    if seed % 3 == 0 and x.ndim > 3:
        x = x.contiguous(
            memory_format=torch.channels_last if x.ndim == 4 else torch.channels_last_3d
        )
    return x, options | {"ceil_mode": seed % 2 == 1}


def describe(op, x, options):
    return lambda message: f"{poolkit.plan(op, x.shape, x.dtype, **options)}\n{message}"


@pytest.mark.parametrize("seed", SEEDS)
def test_max_pool_and_its_gradients(seed):
    x, options = problem(seed, dilated=True)
    if seed % 4 == 0:
        x = x.round()  # Ties.
    leaf = x.clone().requires_grad_()
    arguments = [options[key] for key in ("window", "strides", "padding", "dilation", "ceil_mode")]
    y, indices = getattr(functional, f"max_pool{x.ndim - 2}d")(
        leaf, *arguments, return_indices=True
    )
    dy = torch.from_numpy(geometry.like(y, seed)).requires_grad_()
    (dx,) = torch.autograd.grad(y, leaf, dy, create_graph=True)
    ddx = torch.from_numpy(geometry.like(x, seed))
    (ddy,) = torch.autograd.grad(dx, dy, ddx)

    exact = {"rtol": 0, "atol": 0, "msg": describe("max_pool", x, options)}
    assert_close(poolkit.max_pool(x, **options), y, **exact)
    assert_close(poolkit.max_pool(x, **options, return_indices=True), (y, indices), **exact)
    assert_close(poolkit.max_pool_grad_grad(x, ddx, **options), ddy, **exact)
    for saved in (None, indices):
        ours = poolkit.max_pool_grad(x, dy.detach(), **options, indices=saved)
        assert_close(ours, dx, msg=describe("max_pool_grad", x, options))


@pytest.mark.parametrize("seed", SEEDS)
def test_avg_pool_and_its_gradient(seed):
    x, options = problem(seed, dilated=False)
    options["count_include_pad"] = seed % 4 < 2
    arguments = [
        options[key] for key in ("window", "strides", "padding", "ceil_mode", "count_include_pad")
    ]
    if seed % 5 == 0 and x.ndim > 3:
        options["divisor"] = 7
        arguments.append(7)
    leaf = x.clone().requires_grad_()
    y = getattr(functional, f"avg_pool{x.ndim - 2}d")(leaf, *arguments)
    dy = torch.from_numpy(geometry.like(y, seed))
    (dx,) = torch.autograd.grad(y, leaf, dy)
    assert_close(poolkit.avg_pool(x, **options), y, msg=describe("avg_pool", x, options))
    assert_close(
        poolkit.avg_pool_grad(x.shape, dy, **options), dx, msg=describe("avg_pool_grad", x, options)
    )


@pytest.mark.parametrize("block", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.complex128, torch.bool]
)
@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_pixel_shuffle(block, dtype, order):
    x = torch.randint(0, 100, (2, 5 * block**2, 7, 19), generator=torch.Generator().manual_seed(0))
    x = x.to(dtype).contiguous(memory_format=order)
    y = poolkit.depth_to_space(x, block, layout="NCHW", mode="CRD")
    assert_close(y, functional.pixel_shuffle(x, block), rtol=0, atol=0)
    assert y.is_contiguous(memory_format=order)
    assert_close(poolkit.space_to_depth(y, block, layout="NCHW", mode="CRD"), x, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_tensors_keep_their_dtype(dtype):
    x = torch.arange(64.0).reshape(1, 8, 8).to(dtype)
    assert_close(poolkit.avg_pool(x, 2, layout="CHW"), functional.avg_pool2d(x, 2), rtol=0, atol=0)
    assert poolkit.max_pool(x[:0], 2, layout="CHW").shape == (0, 4, 4)
    assert poolkit.plan("max_pool", x.shape, x.dtype, layout="CHW", window=2)(x).dtype == dtype


def test_float8_is_moved_but_not_pooled():
    x = torch.arange(4.0).reshape(2, 2).to(torch.float8_e4m3fn)
    y = poolkit.depth_to_space(x, 2, layout="CW")
    assert (y.dtype, y.float().tolist()) == (x.dtype, [[0, 2, 1, 3]])
    with pytest.raises(poolkit.UnsupportedError):
        poolkit.max_pool(x, 2, layout="CW")


def test_lazily_negated_and_conjugated_views():
    z = torch.complex(torch.zeros(2, 2), torch.arange(4.0).reshape(2, 2)).conj()
    assert poolkit.max_pool(z.imag, 2, layout="CW").tolist() == [[0], [-2]]
    assert poolkit.depth_to_space(z, 2, layout="CW").tolist() == [[0, -2j, -1j, -3j]]


def test_out_is_written_and_autograd_notices():
    out = torch.zeros(2, dtype=torch.bfloat16)
    product = torch.ones(2, dtype=torch.bfloat16, requires_grad=True) * out
    assert poolkit.max_pool(torch.arange(4.0).bfloat16(), 2, layout="W", out=out) is out
    assert out.tolist() == [1, 3]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.ones(4, requires_grad=True), r"poolkit\.torch"),
        (torch.ones(4).to_sparse(), "DLPack"),
        (torch.ones(4, device="meta"), "DLPack"),
    ],
)
def test_tensors_that_cannot_be_served(x, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        poolkit.max_pool(x, 2, layout="W")


def test_a_tensor_without_memory_is_refused():
    with pytest.raises(poolkit.InvalidArgumentError, match="DLPack"):
        torch.func.functionalize(lambda x: poolkit.max_pool(x, 2, layout="W"))(torch.ones(4))


def test_importing_poolkit_imports_no_framework():
    script = "import sys, poolkit; print(sorted({'torch', 'jax', 'PIL'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_the_resnet_example():
    example = Path(__file__).parents[2] / "examples" / "resnet_stem.py"
    output = subprocess.check_output([sys.executable, example], text=True)
    assert "pools to [1, 64, 56, 56]" in output
    assert output.count("match PyTorch") == 3
    assert "cat" in output
