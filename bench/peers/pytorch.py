"""PyTorch in eager mode, into given tensors where it can, with saved indices for gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from cases import Array, Case, Route

torch.set_num_threads(1)
torch.set_grad_enabled(False)


def version() -> str:
    return str(torch.__version__)


def _allocating(case: Case, run: Callable[[], Any]) -> Route:
    def result() -> Any:
        array = run().numpy()
        return (np.moveaxis(array, 1, -1) if case.channels_last else array).reshape(case.out.shape)

    return Route(run, result)


def _tensor(case: Case, array: Array) -> Any:
    """One-dimensional pools become two-dimensional ones, which alone have a channels-last path."""
    if case.rank == 1:
        array = array.reshape(np.insert(array.shape, case.layout.index("W"), 1))
    return torch.from_numpy(case.channels_first(array))


def _rearrangements(case: Case) -> list[Route]:
    shape, order = case.permutation()
    source = torch.from_numpy(case.x).view(shape).permute(order)
    target = torch.from_numpy(case.out).view(source.shape)
    found = [case.route(lambda: target.copy_(source))]
    if case.mode == "CRD":
        shuffle = torch.pixel_shuffle if case.op == "depth_to_space" else torch.pixel_unshuffle
        x = _tensor(case, case.x)
        found.append(_allocating(case, lambda: shuffle(x, case.block)))
    return found


def routes(case: Case) -> list[Route]:
    if case.block:
        return _rearrangements(case)
    x, out = _tensor(case, case.x), _tensor(case, case.out)
    dy = _tensor(case, case.dy) if case.backward else None
    plain = (case.window, case.strides, case.padding)
    window = (
        ([1, *case.window], [1, *case.strides], [0, *case.padding]) if case.rank == 1 else plain
    )
    name = f"{case.op[:3]}_pool{max(case.rank, 2)}d"

    if case.averages:
        arguments = (*window, False, False, None)
        if case.backward:
            gradient = getattr(torch.ops.aten, f"{name}_backward").grad_input
            return [case.route(lambda: gradient(dy, x, *arguments, grad_input=out))]
        average = getattr(torch.ops.aten, name).out
        return [case.route(lambda: average(x, *arguments, out=out))]

    with_indices = getattr(torch.ops.aten, f"{name}_with_indices")
    indices = with_indices(x, *window)[1]
    if case.backward:
        gradient = getattr(torch.ops.aten, f"{name}_with_indices_backward").grad_input
        ones = [1] * len(window[0])
        return [case.route(lambda: gradient(dy, x, *window, ones, False, indices, grad_input=out))]
    found = [case.route(lambda: with_indices.out(x, *window, out=out, indices=indices))]
    if case.rank == 1:
        # The one-dimensional op has a path of its own, without indices.
        signal = torch.from_numpy(case.channels_first(case.x))
        found.append(_allocating(case, lambda: torch.max_pool1d(signal, *plain)))
    return found
