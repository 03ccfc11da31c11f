"""The functions as modules. Each keeps its options as attributes, and has no parameters."""

from typing import Any, SupportsFloat, SupportsIndex

import torch
from torch import Tensor

from .._base.types import Padding, PerAxis
from . import _functions


class _Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._option_names = tuple(options)
        for name, value in options.items():
            setattr(self, name, value)

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._option_names}

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._options().items())


class MaxPool(_Layer):
    """`max_pool` as a module."""

    def __init__(
        self,
        window: PerAxis,
        strides: PerAxis | None = None,
        padding: Padding = "valid",
        *,
        layout: str,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> None:
        super().__init__(
            window=window,
            strides=strides,
            padding=padding,
            layout=layout,
            dilation=dilation,
            ceil_mode=ceil_mode,
            return_indices=return_indices,
        )

    def forward(self, x: Tensor) -> Any:
        return _functions.max_pool(x, **self._options())


class MinPool(_Layer):
    """`min_pool` as a module."""

    def __init__(
        self,
        window: PerAxis,
        strides: PerAxis | None = None,
        padding: Padding = "valid",
        *,
        layout: str,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> None:
        super().__init__(
            window=window,
            strides=strides,
            padding=padding,
            layout=layout,
            dilation=dilation,
            ceil_mode=ceil_mode,
            return_indices=return_indices,
        )

    def forward(self, x: Tensor) -> Any:
        return _functions.min_pool(x, **self._options())


class AvgPool(_Layer):
    """`avg_pool` as a module."""

    def __init__(
        self,
        window: PerAxis,
        strides: PerAxis | None = None,
        padding: Padding = "valid",
        *,
        layout: str,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        count_include_pad: bool = False,
        divisor: SupportsIndex | None = None,
    ) -> None:
        super().__init__(
            window=window,
            strides=strides,
            padding=padding,
            layout=layout,
            dilation=dilation,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            divisor=divisor,
        )

    def forward(self, x: Tensor) -> Tensor:
        return _functions.avg_pool(x, **self._options())


class AdaptiveMaxPool(_Layer):
    """`adaptive_max_pool` as a module."""

    def __init__(self, output_size: PerAxis, *, layout: str, return_indices: bool = False) -> None:
        super().__init__(output_size=output_size, layout=layout, return_indices=return_indices)

    def forward(self, x: Tensor) -> Any:
        return _functions.adaptive_max_pool(x, **self._options())


class AdaptiveAvgPool(_Layer):
    """`adaptive_avg_pool` as a module."""

    def __init__(self, output_size: PerAxis, *, layout: str) -> None:
        super().__init__(output_size=output_size, layout=layout)

    def forward(self, x: Tensor) -> Tensor:
        return _functions.adaptive_avg_pool(x, **self._options())


class GlobalMaxPool(_Layer):
    """`global_max_pool` as a module."""

    def __init__(self, *, layout: str) -> None:
        super().__init__(layout=layout)

    def forward(self, x: Tensor) -> Tensor:
        return _functions.global_max_pool(x, **self._options())


class GlobalAvgPool(_Layer):
    """`global_avg_pool` as a module."""

    def __init__(self, *, layout: str) -> None:
        super().__init__(layout=layout)

    def forward(self, x: Tensor) -> Tensor:
        return _functions.global_avg_pool(x, **self._options())


class DepthToSpace(_Layer):
    """`depth_to_space` as a module."""

    def __init__(self, block: SupportsIndex, *, layout: str, mode: str = "DCR") -> None:
        super().__init__(block=block, layout=layout, mode=mode)

    def forward(self, x: Tensor) -> Tensor:
        return _functions.depth_to_space(x, **self._options())


class SpaceToDepth(_Layer):
    """`space_to_depth` as a module."""

    def __init__(self, block: SupportsIndex, *, layout: str, mode: str = "DCR") -> None:
        super().__init__(block=block, layout=layout, mode=mode)

    def forward(self, x: Tensor) -> Tensor:
        return _functions.space_to_depth(x, **self._options())


class RoiAlign(_Layer):
    """`roi_align` as a module."""

    def __init__(
        self,
        output_size: PerAxis,
        *,
        layout: str,
        aligned: bool,
        spatial_scale: SupportsFloat = 1.0,
        sampling_ratio: SupportsIndex = 0,
        mode: str = "avg",
        check: bool = True,
    ) -> None:
        super().__init__(
            output_size=output_size,
            layout=layout,
            aligned=aligned,
            spatial_scale=spatial_scale,
            sampling_ratio=sampling_ratio,
            mode=mode,
            check=check,
        )

    def forward(self, x: Tensor, boxes: Tensor, box_indices: Tensor) -> Tensor:
        return _functions.roi_align(x, boxes, box_indices, **self._options())


class CropAndResize(_Layer):
    """`crop_and_resize` as a module."""

    def __init__(
        self,
        crop_size: PerAxis,
        *,
        layout: str,
        method: str = "bilinear",
        extrapolation_value: SupportsFloat = 0.0,
        check: bool = True,
    ) -> None:
        super().__init__(
            crop_size=crop_size,
            layout=layout,
            method=method,
            extrapolation_value=extrapolation_value,
            check=check,
        )

    def forward(self, x: Tensor, boxes: Tensor, box_indices: Tensor) -> Tensor:
        return _functions.crop_and_resize(x, boxes, box_indices, **self._options())
