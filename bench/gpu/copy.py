"""A copy on the device that reads and writes as many bytes as the op."""

import torch

from gpu.cases import Case, Route


def routes(case: Case) -> list[Route]:
    if case.has_boxes:  # They read only a part of their images.
        return []
    source = torch.randint(256, [case.traffic // 32 * 16], dtype=torch.uint8, device=case.device)
    target = torch.empty_like(source)
    return [Route(lambda: target.copy_(source), traffic=2 * source.nbytes)]
