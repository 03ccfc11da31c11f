"""poolkit itself in float32, as the yardstick for the same values in a half type."""

from cases import Route
from layer_cases import LayerCase


def routes(case: LayerCase) -> list[Route]:
    wide = LayerCase(
        case.name, case.problem.replace(case.plan.dtype, "float32"), channels_last=False
    )
    wide.x[...] = case.x
    if case.backward:
        wide.dy[...] = case.dy
    return wide.poolkit_routes()
