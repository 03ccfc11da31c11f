"""PyTorch in eager mode, into given tensors where it can, with saved indices for gradients."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import poolkit
from cases import Array, Route
from layer_cases import LayerCase

torch.set_num_threads(poolkit.get_num_threads())
torch.set_grad_enabled(False)


def version() -> str:
    return str(torch.__version__)


def allocating(case: LayerCase, run: Callable[[], Any]) -> Route:
    def result() -> Any:
        y = run()
        array = (y.int_repr() if y.is_quantized else y).numpy()
        return case.from_channels_first(array).reshape(case.out.shape)

    return Route(run, result)


def tensor_of(case: LayerCase, array: Array) -> Any:
    """One-dimensional pools become two-dimensional ones, which alone have a channels-last path."""
    if case.rank == 1:
        array = array.reshape(np.insert(array.shape, case.layout.index("W"), 1))
    return torch.from_numpy(case.channels_first(array))


def pool_of(case: LayerCase) -> tuple[str, tuple[list[int], ...]]:
    """The ATen op's name, and its window, strides and padding for `tensor_of`."""
    name = f"{'avg' if case.averages else 'max'}_pool{max(case.rank, 2)}d"
    if case.rank == 1:
        return name, ([1, *case.window], [1, *case.strides], [0, *case.padding])
    return name, (case.window, case.strides, case.padding)


def _rearrangements(case: LayerCase) -> list[Route]:
    shape, order = case.permutation()
    source = torch.from_numpy(case.x).view(shape).permute(order)
    target = torch.from_numpy(case.out).view(source.shape)
    found = [case.route(lambda: target.copy_(source))]
    if case.mode == "CRD":
        shuffle = torch.pixel_shuffle if case.op == "depth_to_space" else torch.pixel_unshuffle
        x = tensor_of(case, case.x)
        found.append(allocating(case, lambda: shuffle(x, case.block)))
    return found


def _adaptive_pools(case: LayerCase) -> list[Route]:
    pool = getattr(torch.nn.functional, f"{case.op}{case.rank}d")
    x = torch.from_numpy(case.channels_first(case.x))
    size = case.spatial(case.out.shape)
    return [allocating(case, lambda: pool(x, size))]


def _mean(case: LayerCase) -> Route:
    x, out = torch.from_numpy(case.x), torch.from_numpy(case.out)
    return case.route(lambda: torch.mean(x, case.spatial_axes, keepdim=True, out=out))


def _quantized_pools(case: LayerCase) -> list[Route]:
    """These are deprecated, but the plain op refuses large channels-last planes of uint8."""
    if case.rank != 2 or not hasattr(torch, "quantized_max_pool2d"):
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        x = torch._make_per_tensor_quantized_tensor(tensor_of(case, case.x), 1.0, 0)
    window = (case.window, case.strides, case.padding)
    return [allocating(case, lambda: torch.quantized_max_pool2d(x, *window))]


def _pools(case: LayerCase) -> list[Route]:
    x, out = tensor_of(case, case.x), tensor_of(case, case.out)
    dy = tensor_of(case, case.dy) if case.backward else None
    name, window = pool_of(case)

    if case.averages:
        arguments = (*window, False, False, None)
        if case.backward:
            gradient = getattr(torch.ops.aten, f"{name}_backward").grad_input
            return [case.route(lambda: gradient(dy, x, *arguments, grad_input=out))]
        average = getattr(torch.ops.aten, name).out
        return [case.route(lambda: average(x, *arguments, out=out))]

    with_indices = getattr(torch.ops.aten, f"{name}_with_indices")
    if case.backward:
        indices = with_indices(x, *window)[1]
        gradient = getattr(torch.ops.aten, f"{name}_with_indices_backward").grad_input
        ones = [1] * len(window[0])
        return [case.route(lambda: gradient(dy, x, *window, ones, False, indices, grad_input=out))]
    indices = torch.empty_like(out, dtype=torch.int64)
    found = [case.route(lambda: with_indices.out(x, *window, out=out, indices=indices))]
    if case.rank == 1:
        # The one-dimensional op has a path of its own, without indices.
        signal = torch.from_numpy(case.channels_first(case.x))
        plain = (case.window, case.strides, case.padding)
        found.append(allocating(case, lambda: torch.max_pool1d(signal, *plain)))
    return found


def routes(case: LayerCase) -> list[Route]:
    if case.block:
        return _rearrangements(case)
    if case.dtype == np.uint8:
        return _quantized_pools(case)
    if case.is_global_average and not case.backward:
        return [*_pools(case), _mean(case)]
    return (_adaptive_pools(case) if case.adaptive else []) + (_pools(case) if case.window else [])
