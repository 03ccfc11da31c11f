"""poolkit against PyTorch, on PyTorch's tensors."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit._trace import trace  # What the older ONNX exporter is built on.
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


def pool(x, **options):
    return poolkit.max_pool(x, 2, layout="W", **options)


def pool_of_one_argument(x):
    return pool(x)


@pytest.mark.parametrize("made_in_inference", [False, True])
@pytest.mark.parametrize("written_in_inference", [False, True])
def test_out_follows_pytorchs_own_out(made_in_inference, written_in_inference):
    def outcome(write):
        with torch.inference_mode(made_in_inference):
            whole = torch.zeros(4)
        try:
            with torch.inference_mode(written_in_inference):
                write(whole[::2])
        except (RuntimeError, poolkit.InvalidArgumentError) as error:
            assert "inference tensor" in str(error)  # noqa: PT017 - only one case raises.
            return None
        return whole.tolist(), made_in_inference or whole._version

    x = torch.arange(4.0)
    theirs = outcome(lambda out: torch.maximum(x[::2], x[1::2], out=out))
    assert outcome(lambda out: pool(x, out=out)) == theirs
    assert (theirs is None) == (made_in_inference and not written_in_inference)


def test_an_inference_tensor_is_an_input_anywhere():
    with torch.inference_mode():
        x = torch.arange(4.0)
        assert pool(x).is_inference()
    assert pool(x).tolist() == [1, 3]


def test_a_lazily_negated_or_conjugated_view_is_no_out():
    z = torch.zeros(2, dtype=torch.complex64)
    for x, out in ((torch.ones(2), z.conj().imag), (z + 1j, z.conj())):
        with pytest.raises(poolkit.InvalidArgumentError, match="conjugated or negated view"):
            poolkit.gather(x, [0, 1], out=out)
    assert not z.any()


def test_writing_to_a_lazy_clone_leaves_the_original_alone():
    original = torch.zeros(2)
    assert pool(torch.arange(4.0), out=original._lazy_clone()).tolist() == [1, 3]
    assert not original.any()


def test_a_dual_tensor_is_refused():
    x = torch.arange(4.0)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones(4))
        for name, attempt in (
            ("x", lambda: pool(dual)),
            ("x", lambda: pool(dual[::2])),
            ("out", lambda: pool(torch.ones(8), out=dual)),
            ("boxes", lambda: poolkit.crop_and_resize(x.view(1, 2, 2), [dual], 0, 1, layout="NHW")),
        ):
            with pytest.raises(poolkit.InvalidArgumentError, match=f"{name} has a forward-mode"):
                attempt()
        with pytest.raises(poolkit.InvalidArgumentError, match="p has a forward-mode"):
            poolkit.lp_pool(x, dual[2], 2, layout="W")
        assert pool(dual.detach()).tolist() == pool(x).tolist() == [1, 3]


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*")
@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda x: torch.func.jvp(pool, (x,), (x,)), "forward-mode tangent"),
        (torch.func.jacfwd(pool), "forward-mode tangent"),
        (torch.func.jacrev(pool), "requires grad"),
        (lambda x: torch.vmap(pool)(x[None]), "DLPack"),
        (lambda x: trace(pool_of_one_argument, x), "is being traced"),
        (make_fx(pool_of_one_argument), "is being traced"),
    ],
)
def test_transforms_that_would_take_the_result_for_a_constant(transform, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        transform(torch.ones(4))


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.x = x.detach()
        return pool(context.x)

    @staticmethod
    def jvp(context, tangent):
        return poolkit.max_pool_grad_grad(context.x, tangent, 2, layout="W")


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*")
def test_a_users_own_autograd_function_may_call_poolkit():
    x = torch.arange(4.0)
    with forward_ad.dual_level():
        y = Pool.apply(forward_ad.make_dual(x, 10 * x))
        assert forward_ad.unpack_dual(y).tangent.tolist() == [10, 30]

    def layer(x):
        return Pool.apply(x)

    assert trace(layer, x)(-x).tolist() == [0, -2]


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
    example = Path(__file__).parents[3] / "examples" / "resnet_stem.py"
    output = subprocess.check_output([sys.executable, example], text=True)
    assert "pools to [1, 64, 56, 56]" in output
    assert output.count("match PyTorch") == 3
    assert "cat" in output
