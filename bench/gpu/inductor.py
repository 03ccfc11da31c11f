"""`torch.compile` of PyTorch's first route, for the case's own shapes."""

import torch

from gpu import pytorch
from gpu.cases import Case, Route


def routes(case: Case) -> list[Route]:
    if case.has_boxes:
        return []
    function, arguments, result = pytorch.calls(case)[0]
    # The cases share their functions' code, which would soon pass the limit on recompiling.
    torch.compiler.reset()
    if case.device == "cpu":
        # A dry run traces the function, but does not spend seconds on compiling C++.
        compiled = torch.compile(function, fullgraph=True, dynamic=False, backend="aot_eager")
    else:
        # Tuning is done again before timing, since the GPU was shared while the cache was filled.
        options = {"autotune_local_cache": False}
        compiled = torch.compile(function, fullgraph=True, dynamic=False, options=options)
    return [pytorch.route_of(compiled, arguments, result)]
