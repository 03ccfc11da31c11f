"""Sampling boxes of images, and the gradients of that."""

from typing import Any, SupportsFloat, SupportsIndex

from .._base.types import Array, Extents, InputShape, Options, Shape
from .._dispatch import apply


def _crop_options(
    layout: str, crop_size: Extents, method: str, extrapolation_value: SupportsFloat
) -> Options:
    return {
        "layout": layout,
        "crop_size": crop_size,
        "method": method,
        "extrapolation_value": extrapolation_value,
    }


def _roi_options(
    layout: str,
    output_size: Extents,
    aligned: bool,
    spatial_scale: SupportsFloat,
    sampling_ratio: SupportsIndex,
    mode: str,
) -> Options:
    return {
        "layout": layout,
        "output_size": output_size,
        "aligned": aligned,
        "spatial_scale": spatial_scale,
        "sampling_ratio": sampling_ratio,
        "mode": mode,
    }


def crop_and_resize(
    x: Array,
    boxes: Any,
    box_indices: Any,
    crop_size: Extents,
    *,
    layout: str,
    method: str = "bilinear",
    extrapolation_value: SupportsFloat = 0.0,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """Resamples each box to `crop_size`, as TensorFlow does.

    Args:
        x: Images of floats or integers.
        boxes: [n, 4] of any floating type, or a list of boxes: (y1, x1, y2, x2), with 0 and 1 at
            the centres of the first and last pixels. A box may be flipped or reach outside.
        box_indices: The sample of each box: int32 or int64, a list, or one int for all.
        crop_size: An int, or one per spatial axis.
        layout: N, H, W and optionally C, in any order.
        method: "bilinear" or "nearest".
        extrapolation_value: The value of a sample outside the image.
        check: Whether a box index out of range, or a coordinate that is not finite, is an error.
            If not, that box gives zeros.
        out: Where to write the result.
        name: The node's name, in a graph.

    Returns:
        One crop for each box along N, in the layout of `x`. Crops of integers are float32.

    Example:
        >>> import numpy as np, poolkit
        >>> image = np.array([[[0, 2], [4, 6]]], np.uint8)
        >>> poolkit.crop_and_resize(image, [[0, 0, 1, 1]], [0], (2, 3), layout="NHW").tolist()
        [[[0.0, 1.0, 2.0], [4.0, 5.0, 6.0]]]
    """
    options = _crop_options(layout, crop_size, method, extrapolation_value)
    inputs = x, boxes, box_indices
    return apply("crop_and_resize", inputs, options, out, name, check)


def crop_and_resize_grad_image(
    input_shape: InputShape,
    dy: Array,
    boxes: Any,
    box_indices: Any,
    crop_size: Extents,
    *,
    layout: str,
    method: str = "bilinear",
    extrapolation_value: SupportsFloat = 0.0,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `crop_and_resize` with respect to images of `input_shape`.

    Example:
        >>> import numpy as np, poolkit
        >>> dy, box = np.ones((1, 2, 3)), [0, 0, 1, 1]
        >>> poolkit.crop_and_resize_grad_image((1, 2, 2), dy, [box], [0], (2, 3), layout="NHW")
        array([[[1.5, 1.5],
                [1.5, 1.5]]])
    """
    options = _crop_options(layout, crop_size, method, extrapolation_value)
    inputs = input_shape, dy, boxes, box_indices
    return apply("crop_and_resize_grad_image", inputs, options, out, name, check)


def crop_and_resize_grad_boxes(
    x: Array,
    dy: Array,
    boxes: Any,
    box_indices: Any,
    crop_size: Extents,
    *,
    layout: str,
    method: str = "bilinear",
    extrapolation_value: SupportsFloat = 0.0,
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `crop_and_resize` with respect to the boxes.

    `dy` has the dtype of the crops. The result is [n, 4] of float32, or of float64 if `x` is.

    Example:
        >>> import numpy as np, poolkit
        >>> image, dy = np.array([[[0.0, 2], [4, 6]]]), np.ones((1, 1, 1))
        >>> poolkit.crop_and_resize_grad_boxes(image, dy, [[0, 0, 1, 1]], [0], 1, layout="NHW")
        array([[2., 1., 2., 1.]])
    """
    options = _crop_options(layout, crop_size, method, extrapolation_value)
    inputs = x, dy, boxes, box_indices
    return apply("crop_and_resize_grad_boxes", inputs, options, out, name, check)


def roi_align(
    x: Array,
    boxes: Any,
    box_indices: Any,
    output_size: Extents,
    *,
    layout: str,
    aligned: bool,
    spatial_scale: SupportsFloat = 1.0,
    sampling_ratio: SupportsIndex = 0,
    mode: str = "avg",
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """Pools interpolated samples of each box into `output_size` bins, as torchvision does.

    `box_indices`, `layout`, `check` and `out` are as in `crop_and_resize`.

    Args:
        x: Images of floats.
        boxes: [n, 4] of any floating type, or a list of boxes: (x1, y1, x2, y2), in pixels.
        output_size: An int, or one per spatial axis.
        aligned: Whether boxes shift by half a pixel. Libraries' defaults differ, so it has none.
        spatial_scale: Multiplies the boxes' coordinates.
        sampling_ratio: Samples along each side of a bin. 0 means the bin's extent, rounded up.
        mode: "avg"; "max" for the largest sample; or "onnx_max" for the largest of the samples'
            weighted corners, as in ONNX.

    Example:
        >>> import numpy as np, poolkit
        >>> image = np.array([[[0.0, 2], [4, 6]]])
        >>> poolkit.roi_align(image, [[0, 0, 2, 2]], [0], 1, layout="NHW", aligned=True)
        array([[[3.]]])
    """
    options = _roi_options(layout, output_size, aligned, spatial_scale, sampling_ratio, mode)
    inputs = x, boxes, box_indices
    return apply("roi_align", inputs, options, out, name, check)


def roi_align_grad(
    x: Array | Shape,
    dy: Array,
    boxes: Any,
    box_indices: Any,
    output_size: Extents,
    *,
    layout: str,
    aligned: bool,
    spatial_scale: SupportsFloat = 1.0,
    sampling_ratio: SupportsIndex = 0,
    mode: str = "avg",
    check: bool = True,
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """The gradient of `roi_align` with respect to `x`, whose shape will do in the mode "avg".

    Example:
        >>> import numpy as np, poolkit
        >>> dy = np.array([[[8.0]]])
        >>> poolkit.roi_align_grad((1, 2, 2), dy, [[0, 0, 2, 2]], 0, 1, layout="NHW", aligned=True)
        array([[[2., 2.],
                [2., 2.]]])
    """
    options = _roi_options(layout, output_size, aligned, spatial_scale, sampling_ratio, mode)
    inputs = x, dy, boxes, box_indices
    return apply("roi_align_grad", inputs, options, out, name, check)
