"""poolkit in PyTorch: `enable` replaces its kernels, and the functions and modules add to them."""

# ruff: noqa: E402

from .._base.adapters import import_framework

import_framework("torch")

from ._functions import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    crop_and_resize,
    depth_to_space,
    global_avg_pool,
    global_max_pool,
    max_pool,
    min_pool,
    roi_align,
    space_to_depth,
)
from ._modules import (
    AdaptiveAvgPool,
    AdaptiveMaxPool,
    AvgPool,
    CropAndResize,
    DepthToSpace,
    GlobalAvgPool,
    GlobalMaxPool,
    MaxPool,
    MinPool,
    RoiAlign,
    SpaceToDepth,
)
from ._overrides import disable, enable

__all__ = [
    "AdaptiveAvgPool",
    "AdaptiveMaxPool",
    "AvgPool",
    "CropAndResize",
    "DepthToSpace",
    "GlobalAvgPool",
    "GlobalMaxPool",
    "MaxPool",
    "MinPool",
    "RoiAlign",
    "SpaceToDepth",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "avg_pool",
    "crop_and_resize",
    "depth_to_space",
    "disable",
    "enable",
    "global_avg_pool",
    "global_max_pool",
    "max_pool",
    "min_pool",
    "roi_align",
    "space_to_depth",
]

# Pickles of modules hold the public name.
for _name in __all__:
    if _name[0].isupper():
        globals()[_name].__module__ = __name__
