"""torchvision's `roi_align`. It is channels-first, so it always gets its data that way."""

from typing import Any

import numpy as np
import torch
import torchvision

import poolkit
from box_cases import BoxCase
from cases import Route

torch.set_num_threads(poolkit.get_num_threads())


def version() -> str:
    return str(torchvision.__version__)


def routes(case: BoxCase) -> list[Route]:
    source = torch.from_numpy(
        case.channels_first(case.dy if case.backward else case.x)
    ).contiguous()
    rois = torch.from_numpy(np.column_stack([case.box_indices, case.boxes]).astype(np.float32))
    ops = torch.ops.torchvision
    op = ops._roi_align_backward if case.backward else ops.roi_align
    shape = case.channels_first(case.x).shape if case.backward else ()
    options = (case.spatial_scale, *case.size, *shape, case.sampling_ratio, case.aligned)

    def run() -> Any:
        return op(source, rois, *options)

    return [Route(run, lambda: case.from_channels_first(run().numpy()))]
