"""numbagg's moving sums, and its reductions of floats over a view of the blocks."""

from functools import partial

import numbagg

from cases import Route
from filter_cases import FilterCase


def version() -> str:
    return str(numbagg.__version__)


def routes(case: FilterCase) -> list[Route]:
    if case.function == "rolling" and case.reducer in ("mean", "sum", "std"):
        route = case.rolling_route(getattr(numbagg, f"move_{case.reducer}"))
    elif case.averages and case.dtype.kind == "f":
        within = tuple(range(1, 2 * case.rank, 2))
        route = Route.allocating(partial(numbagg.nanmean, case.blocks(case.x), axis=within))
    else:
        return []
    route.run()  # The first call compiles.
    return [route]
