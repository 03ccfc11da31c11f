"""torchvision's `roi_align`. It is channels-first, so it always gets its data that way."""

import torch
import torchvision  # noqa: F401 (It registers its ops.)

from gpu.cases import Case, Route


def routes(case: Case) -> list[Route]:
    if not case.op.startswith("roi_align"):
        return []
    source = case.planar(case.dy if case.backward else case.x).contiguous()
    rois = torch.column_stack([case.box_indices.float(), case.boxes])
    ops = torch.ops.torchvision
    op = ops._roi_align_backward if case.backward else ops.roi_align
    options = (
        float(case.options.get("spatial_scale", 1)),
        *case.spatial(case.forward_shape),
        *(case.planar(case.x).shape if case.backward else ()),
        int(case.options.get("sampling_ratio", 0)),
        case.options["aligned"] == "true",
    )
    return [Route(lambda: op(source, rois, *options), case.from_planar)]
