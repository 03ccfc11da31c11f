"""poolkit's plans, into a result that exists already. Like a peer, they check no index."""

import torch

import poolkit
from gpu.cases import Case, Route

_INDICES = {"int64": ("", torch.int64), "compact": ("compact_indices=true", torch.uint8)}


def _with_indices(case: Case, variant: str) -> Route:
    """The forward op that saves them, or the gradient from them."""
    option, dtype = _INDICES[variant]
    problem = case.forward_problem.replace(" return_indices=true", "")
    forward = poolkit.plan_from_string(f"{problem} return_indices=true {option}")
    indices = torch.empty(case.forward_shape, dtype=dtype, device=case.device)
    traffic = case.traffic + indices.nbytes
    if not case.backward:
        out = (case.out, indices)
        return Route(lambda: forward(case.x, out=out)[0], traffic=traffic, variant=variant)
    forward(case.x, out=(torch.empty_like(case.dy), indices))
    return Route(
        lambda: case.plan(case.x, case.dy, indices=indices, check=False, out=case.out),
        traffic=traffic - case.x.nbytes,
        variant=variant,
    )


def routes(case: Case) -> list[Route]:
    inputs = [getattr(case, name) for name, _, _ in case.plan.inputs]
    plain = Route(lambda: case.plan(*inputs, check=False, out=case.out), traffic=case.traffic)
    if case.saves_indices or case.op == "max_pool_grad":
        return [plain] * case.backward + [_with_indices(case, variant) for variant in _INDICES]
    return [plain]
