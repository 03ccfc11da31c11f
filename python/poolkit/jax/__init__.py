"""poolkit inside JAX: `enable` for existing programs, and differentiable ops that JAX lacks."""

from .._base.adapters import import_framework

import_framework("jax")

from ._functions import (  # noqa: E402
    adaptive_avg_pool,
    adaptive_max_pool,
    crop_and_resize,
    depth_to_space,
    roi_align,
    space_to_depth,
)
from ._switch import disable, enable  # noqa: E402

__all__ = [
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "crop_and_resize",
    "depth_to_space",
    "disable",
    "enable",
    "roi_align",
    "space_to_depth",
]
