"""PyTorch in eager mode, with saved indices for gradients. It also gives the reference results."""

import importlib
from collections.abc import Callable
from typing import Any

import torch

from gpu.cases import Case, Route

# A function, its arguments, and what turns its result into a tensor like `Case.out`.
Call = tuple[Callable[..., Any], list[Any], Callable[[Any], Any]]


def _rearrangements(case: Case, x: Any) -> list[Call]:
    shape, order = case.permutation()

    def transpose(source: Any) -> Any:
        return source.view(shape).permute(order).contiguous()

    found: list[Call] = [(transpose, [x], lambda y: y.view(case.forward_shape))]
    if case.options.get("mode") == "CRD":
        shuffle = torch.pixel_shuffle if case.op == "depth_to_space" else torch.pixel_unshuffle
        block = int(case.options["block"])
        found.append((lambda source: shuffle(source, block), [case.planar(x)], case.from_planar))
    return found


def _pool(case: Case, x: Any, dy: Any) -> tuple[Callable[..., Any], list[Any]]:
    rank = x.dim() - 2
    aten = torch.ops.aten
    if case.op.startswith("adaptive"):
        adaptive = getattr(torch.nn.functional, f"{case.op}{rank}d")
        size = [1, *case.spatial(case.forward_shape)][-rank:]
        return lambda source: adaptive(source, size), [x]

    window = case.planar_window()
    if case.averages:
        options = (*window, False, False, None)
        if case.backward:
            backward = getattr(aten, f"avg_pool{rank}d_backward")
            return lambda grad, source: backward(grad, source, *options), [dy, x]
        average = getattr(aten, f"avg_pool{rank}d")
        return lambda source: average(source, *options), [x]

    if case.backward:
        indices = getattr(aten, f"max_pool{rank}d_with_indices")(x, *window)[1]
        scatter = getattr(aten, f"max_pool{rank}d_with_indices_backward")
        rest = (*window, [1] * rank, False)
        return lambda grad, source, saved: scatter(grad, source, *rest, saved), [dy, x, indices]
    maximum = getattr(torch.nn.functional, f"max_pool{rank}d")
    saves = case.saves_indices
    return lambda source: maximum(source, *window, return_indices=saves), [x]


def _crops(case: Case, x: Any) -> Call:
    """`grid_sample`, on one tall grid for each image. The grid and reordering are not timed."""
    height, width = case.spatial(case.forward_shape)
    top, left, bottom, right = (2 * case.boxes - 1).T[..., None, None]
    rows = top + (bottom - top) * torch.linspace(0, 1, height, device=case.device)[:, None]
    columns = left + (right - left) * torch.linspace(0, 1, width, device=case.device)
    grid = torch.stack(torch.broadcast_tensors(columns, rows), -1).view(len(x), -1, width, 2)

    def sample(source: Any, points: Any) -> Any:
        return torch.nn.functional.grid_sample(source.float(), points, align_corners=True)

    def result(y: Any) -> Any:
        return case.from_planar(y.unflatten(2, (-1, height)).transpose(1, 2).flatten(0, 1))

    return sample, [x, grid], result


def calls(case: Case, convert: Callable[[Any], Any] = lambda tensor: tensor) -> list[Call]:
    """`convert` is applied to the data that PyTorch gets."""
    if case.rearranges:
        return _rearrangements(case, convert(case.x))
    if case.op.startswith("roi_align"):
        return []
    x = convert(case.planar(case.x))
    if case.has_boxes:
        return [_crops(case, x)]
    dy = convert(case.planar(case.dy)) if case.backward else None
    return [(*_pool(case, x, dy), lambda y: case.from_planar(y[0] if case.saves_indices else y))]


def route_of(function: Callable[..., Any], arguments: list[Any], result: Any) -> Route:
    return Route(lambda: function(*arguments), result)


def routes(case: Case) -> list[Route]:
    return [route_of(*call) for call in calls(case)]


def reference(case: Case) -> Any:
    """The result in float32, computed channels-first."""
    if case.op.startswith("roi_align"):
        route = importlib.import_module("gpu.vision").routes(case)[0]
    else:
        route = route_of(*calls(case, lambda tensor: tensor.float().contiguous())[0])
    return route.result(route.run())
