"""The min, Lp, adaptive and global pools and unpooling against PyTorch, and where they differ."""

import numpy as np
import pytest
import torch
from torch import inf, nan, tensor
from torch.nn import functional
from torch.testing import assert_close

import geometry
import poolkit

SEEDS = range(100)
EXACT = {"rtol": 0, "atol": 0}
LINE = {"layout": "CW"}


def problem(seed, dilated=False, ties=False):
    data, options = geometry.pooling(seed, dilated)
    if seed % 3 == 0:  # Channels-last in memory.
        data = np.moveaxis(np.moveaxis(data, 1, -1).copy(), -1, 1)
    return torch.from_numpy(data.round() if ties else data), options


def stock(name, x):
    return getattr(functional, f"{name}{x.ndim - 2}d")


def in_order(options):
    return [options[key] for key in ("window", "strides", "padding", "dilation", "ceil_mode")]


def differentiate(function, x, seed):
    """The result, a random dy and the dx that it gives."""
    leaf = x.clone().requires_grad_()
    y = function(leaf)
    dy = torch.from_numpy(geometry.like(y, seed)).to(y.dtype)
    return y.detach(), dy, torch.autograd.grad(y, leaf, dy)[0]


def output_size(x, seed):
    """Sometimes larger than the input."""
    return np.random.default_rng(seed).integers(1, np.array(x.shape[2:]) + 4).tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_min_pool(seed):
    x, options = problem(seed, dilated=True, ties=seed % 4 == 0)
    options["ceil_mode"] = seed % 2 == 1
    pool = stock("max_pool", x)
    y, dy, dx = differentiate(lambda x: -pool(-x, *in_order(options)), x, seed)
    indices = pool(-x, *in_order(options), return_indices=True)[1]
    assert_close(poolkit.min_pool(x, **options), y, **EXACT)
    assert_close(poolkit.min_pool(x, **options, return_indices=True), (y, indices), **EXACT)
    assert_close(poolkit.min_pool_grad(x, dy, **options), dx)
    assert_close(poolkit.min_pool_grad(x.shape, dy, **options, indices=indices), dx)


@pytest.mark.parametrize("seed", SEEDS)
def test_lp_pool(seed):
    x, options = problem(seed)
    del options["padding"]  # PyTorch has none.
    p = (1, 2, 3, 0.5, 2.5)[seed % 5]
    window = (options["window"], options["strides"])
    window = [values[0] for values in window] if x.ndim == 3 else window
    pool = stock("lp_pool", x)
    y, dy, dx = differentiate(lambda x: pool(x.abs(), p, *window), x.double(), seed)
    assert_close(poolkit.lp_pool(x, p, **options), y.float(), rtol=2e-5, atol=0)
    assert_close(poolkit.lp_pool(x.double(), p, **options), y)
    assert_close(poolkit.lp_pool_grad(x.double(), dy, p, **options), dx)
    # The terms of an element's gradient may cancel, so the error is relative to their magnitudes.
    error = poolkit.lp_pool_grad(x, dy.float(), p, **options) - dx
    magnitudes = poolkit.lp_pool_grad(x.double().abs(), dy.abs(), p, **options)
    assert (error.abs() <= 2e-5 * magnitudes).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_adaptive_max_pool(seed):
    x, options = problem(seed, ties=seed % 4 == 0)
    size, layout = output_size(x, seed), {"layout": options["layout"]}
    pool = stock("adaptive_max_pool", x)
    y, dy, dx = differentiate(lambda x: pool(x, size), x, seed)
    indices = pool(x, size, return_indices=True)[1]
    assert_close(poolkit.adaptive_max_pool(x, size, **layout), y, **EXACT)
    both = poolkit.adaptive_max_pool(x, size, **layout, return_indices=True)
    assert_close(both, (y, indices), **EXACT)
    assert_close(poolkit.adaptive_max_pool_grad(x, dy, size, **layout), dx)
    assert_close(poolkit.adaptive_max_pool_grad(x.shape, dy, size, **layout, indices=indices), dx)


@pytest.mark.parametrize("seed", SEEDS)
def test_adaptive_avg_pool(seed):
    x, options = problem(seed)
    size, layout = output_size(x, seed), {"layout": options["layout"]}
    y, dy, dx = differentiate(lambda x: stock("adaptive_avg_pool", x)(x, size), x, seed)
    assert_close(poolkit.adaptive_avg_pool(x, size, **layout), y)
    assert_close(poolkit.adaptive_avg_pool_grad(x.shape, dy, size, **layout), dx)


@pytest.mark.parametrize("seed", range(40))
def test_global_pools(seed):
    x, options = problem(seed, ties=seed % 4 == 0)
    layout = {"layout": options["layout"]}
    y, dy, dx = differentiate(lambda x: stock("adaptive_max_pool", x)(x, 1), x, seed)
    assert_close(poolkit.global_max_pool(x, **layout), y, **EXACT)
    assert_close(poolkit.global_max_pool_grad(x, dy, **layout), dx, **EXACT)
    y, dy, dx = differentiate(lambda x: stock("adaptive_avg_pool", x)(x, 1), x, seed)
    assert_close(poolkit.global_avg_pool(x, **layout), y)
    assert_close(poolkit.global_avg_pool_grad(x.shape, dy, **layout), dx)


@pytest.mark.parametrize("seed", SEEDS)
def test_max_unpool(seed):
    x, options = problem(seed)
    if seed % 2:  # Windows that do not overlap, so that no index repeats.
        options["strides"] = options["window"]
    window = [options[key] for key in ("window", "strides", "padding")]
    y, indices = stock("max_pool", x)(x, *window, return_indices=True)
    size, layout = list(x.shape[2:]), {"layout": options["layout"]}
    unpool = stock("max_unpool", x)
    z, dz, dy = differentiate(lambda y: unpool(y, indices, *window, output_size=size), y, seed)
    assert_close(poolkit.max_unpool(y, indices, size, **layout), z, **EXACT)
    if seed % 2:
        assert_close(poolkit.max_unpool_grad(y.shape, dz, indices, size, **layout), dy, **EXACT)


@pytest.mark.parametrize("seed", range(50))
def test_integer_maxima_and_their_indices(seed):
    x, options = problem(seed, dilated=True)
    options["ceil_mode"] = seed % 2 == 1
    dtype = ("uint8", "int8", "int16", "int32", "int64")[seed % 5]
    x = torch.from_numpy(geometry.values(np.random.default_rng(seed), x.shape, dtype))
    expected = stock("max_pool", x)(x, *in_order(options), return_indices=True)
    assert_close(poolkit.max_pool(x, **options), expected[0])
    assert_close(poolkit.max_pool(x, **options, return_indices=True), expected)


def test_selection_on_tensors():
    x = torch.arange(12).reshape(3, 4) % 5
    mask = poolkit.logical_and(poolkit.greater(x, 1), poolkit.equal(x, x[:1]))
    assert_close(mask, torch.logical_and(torch.gt(x, 1), torch.eq(x, x[:1])))
    assert_close(poolkit.where(mask), torch.nonzero(mask))
    indices = tensor([3, 0, 3])
    assert_close(poolkit.gather(x, indices, axis=1), torch.index_select(x, 1, indices))


def test_difference_pytorch_counts_padding_by_default():
    x = tensor([[2.0, 4.0]])
    assert functional.avg_pool1d(x, 2, padding=1).tolist() == [[1, 2]]
    assert poolkit.avg_pool(x, 2, padding=1, **LINE).tolist() == [[2, 4]]


def test_difference_pytorch_indexes_the_last_nan():
    x = tensor([[nan, 1, nan]])
    assert functional.max_pool1d(x, 3, return_indices=True)[1].item() == 2
    assert functional.adaptive_max_pool1d(x, 1, return_indices=True)[1].item() == 2
    assert poolkit.max_pool(x, 3, **LINE, return_indices=True)[1].item() == 0
    assert poolkit.adaptive_max_pool(x, 1, **LINE, return_indices=True)[1].item() == 0


def test_difference_pytorch_refuses_wide_padding_and_windows_that_do_not_fit():
    x = tensor([[[1.0]]])
    with pytest.raises(RuntimeError, match="at most half"):
        functional.max_pool2d(x, 1, padding=(0, 1))
    assert poolkit.max_pool(x, 1, padding=(0, 1), layout="CHW").tolist() == [[[-inf, 1, -inf]]]
    with pytest.raises(RuntimeError, match="too small"):
        functional.max_pool2d(x, 2)
    assert poolkit.max_pool(x, 2, layout="CHW").shape == (1, 0, 0)


def test_difference_pytorch_truncates_integer_averages():
    x = tensor([[1, 2, -1, -2]])
    assert functional.avg_pool1d(x, 2).tolist() == [[1, -1]]
    assert poolkit.avg_pool(x, 2, **LINE).tolist() == [[2, -2]]


def test_difference_pytorch_takes_no_absolute_value_in_lp_pool():
    x = tensor([[3.0, -4.0]])
    assert functional.lp_pool1d(x, 1, 2).item() == -1
    assert poolkit.lp_pool(x, 1, 2, **LINE).item() == 7


def test_difference_pytorch_scales_up_an_lp_window_that_overhangs():
    x = tensor([[1.0, 2.0, 3.0]])
    assert functional.lp_pool1d(x, 1, 2, ceil_mode=True).tolist() == [[3, 6]]
    assert poolkit.lp_pool(x, 1, 2, **LINE, ceil_mode=True).tolist() == [[3, 3]]


def test_the_lp_gradient_of_an_all_zero_window_is_zero():
    x = torch.zeros(1, 2)
    _, dy, dx = differentiate(lambda x: functional.lp_pool1d(x, 2, 2), x, 0)
    assert poolkit.lp_pool_grad(x, dy, 2, 2, **LINE).tolist() == dx.tolist() == [[0, 0]]


def test_difference_amax_shares_its_gradient_among_ties():
    x = torch.ones(1, 2)
    _, dy, dx = differentiate(lambda x: x.amax(1, keepdim=True), x, 0)
    assert (dx / dy).tolist() == [[0.5, 0.5]]
    assert (poolkit.global_max_pool_grad(x, dy, **LINE) / dy).tolist() == [[1, 0]]


def test_difference_pytorch_gives_an_overwritten_element_a_gradient():
    y, indices = tensor([[5.0, 7.0]]), tensor([[1, 1]])
    z, dz, dy = differentiate(lambda y: functional.max_unpool1d(y, indices, 2, 1), y, 0)
    assert z.tolist() in ([[0, 5, 0]], [[0, 7, 0]])  # Its threads race.
    assert poolkit.max_unpool(y, indices, 3, **LINE).tolist() == [[0, 7, 0]]
    passed = dz[0, 1].item()
    assert dy.tolist() == [[passed, passed]]
    assert poolkit.max_unpool_grad(y.shape, dz, indices, 3, **LINE).tolist() == [[0, passed]]


def test_difference_pytorch_refuses_to_unpool_index_minus_one():
    y, indices = tensor([[5.0]]), tensor([[-1]])
    with pytest.raises(RuntimeError, match="invalid max index"):
        functional.max_unpool1d(y, indices, 2)
    assert poolkit.max_unpool(y, indices, 2, **LINE).tolist() == [[0, 0]]
