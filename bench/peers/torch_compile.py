"""PyTorch's ops as Inductor compiles them for static shapes, with saved indices for gradients."""

import os
from collections.abc import Callable
from typing import Any

import torch

from cases import BUILD, Route
from layer_cases import LayerCase
from peers import pytorch

os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(BUILD / "inductor")
# Or its compilers' processes would still be starting during the first timings.
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

version = pytorch.version


def _compiled(function: Callable[..., Any], *tensors: Any) -> Callable[[], Any]:
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False, fullgraph=True)
    return lambda: compiled(*tensors)


def _rearrangement(case: LayerCase) -> Route:
    shape, order = case.permutation()
    run = _compiled(lambda x: x.view(shape).permute(order).contiguous(), torch.from_numpy(case.x))
    return Route(run, lambda: run().numpy().reshape(case.out.shape))


def _pool(case: LayerCase) -> Callable[[], Any]:
    x, (name, window) = pytorch.tensor_of(case, case.x), pytorch.pool_of(case)
    divisor = (False, False, None) if case.averages else ()
    if not case.backward:
        pool = getattr(torch.ops.aten, name)
        return _compiled(lambda x: pool(x, *window, *divisor), x)
    dy = pytorch.tensor_of(case, case.dy)
    if case.averages:
        gradient = getattr(torch.ops.aten, f"{name}_backward")
        return _compiled(lambda dy, x: gradient(dy, x, *window, *divisor), dy, x)
    indices = getattr(torch.ops.aten, f"{name}_with_indices")(x, *window)[1]
    gradient = getattr(torch.ops.aten, f"{name}_with_indices_backward")
    ones = [1] * len(window[0])
    return _compiled(lambda dy, x, i: gradient(dy, x, *window, ones, False, i), dy, x, indices)


def routes(case: LayerCase) -> list[Route]:
    if case.block:
        return [_rearrangement(case)]
    return [pytorch.allocating(case, _pool(case))] if case.window else []
