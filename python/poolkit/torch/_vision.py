"""Serves torchvision's `roi_align` and its gradient.

The kernels stand just above the devices' own. The dispatcher takes them for ops that are not
defined yet, and torchvision's kernels do not replace them, so torchvision need not be imported.
"""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._base.errors import InvalidArgumentError, PoolkitError
from .._plan import plan
from . import _internals
from ._formats import dense_strides
from ._native import Call, Operand, one_thread

_ABOVE_DEVICES = torch.DispatchKey.BackendSelect
# In float16 torchvision rounds the coordinates so much that its results are others.
_DTYPES = (torch.float32, torch.float64)

_lock = threading.Lock()
_libraries: list[Any] = []


def _row_major(shape: tuple[int, ...], like: Operand) -> Operand:
    return like._replace(shape=shape, strides=dense_strides(shape))


@functools.lru_cache(maxsize=1024)
def _prepare(
    source: Operand,
    rois: Operand,
    dx_shape: tuple[int, ...],
    size: tuple[int, int],
    scale: float,
    ratio: int,
    aligned: bool,
) -> Call | None:
    """`source` is x, or dy if there is a `dx_shape`. None leaves the call to torchvision."""
    count = rois.shape[0]
    boxes = rois._replace(shape=(count, 4))
    images = _row_major((count,), rois._replace(dtype=torch.int64))
    try:
        planned = plan(
            "roi_align_grad" if dx_shape else "roi_align",
            dx_shape or source.shape,
            source.dtype,
            other_shape=boxes.shape,
            layout="NCHW",
            output_size=size,
            aligned=aligned,
            spatial_scale=scale,
            sampling_ratio=max(ratio, 0),
        )
    except PoolkitError:
        return None
    if 0 in planned.input_shape or (dx_shape and planned.forward_shape != source.shape):
        return None
    # torchvision's results are row-major whatever the input, and its callers count on that.
    result = _row_major(planned.output_shape, source)
    inputs = [source, boxes, images]
    return Call(planned, [result, *inputs] if dx_shape else inputs, [result], check=True)


def _operand(tensor: Any) -> Operand:
    return Operand(tensor.shape, tensor.stride(), tensor.dtype, tensor.device)


def _gains(
    image_shape: Sequence[int], count: int, bins: int, ratio: int, is_gradient: bool
) -> bool:
    """Whether poolkit is the faster, by rough nanoseconds on one core."""
    samples = count * image_shape[1] * bins * (ratio * ratio if ratio > 0 else 2)
    # poolkit may pass over whole images, where torchvision touches only a few scattered samples.
    pixels = math.prod(image_shape) if is_gradient or ratio > 0 else 0
    return (16 if is_gradient else 4) * samples > 150_000 + 4000 * count + 0.4 * pixels


def _serve(source: Any, rois: Any, scale: float, height: int, width: int, *others: Any) -> Any:
    """Takes the arguments of either op, and gives None if the call is for torchvision."""
    dx_shape, (ratio, aligned) = others[:-2], others[-2:]
    if source is None or rois is None or source.dim() != 4 or rois.dim() != 2:
        return None
    count, columns = rois.shape
    if not _gains(dx_shape or source.shape, count, height * width, ratio, bool(dx_shape)):
        return None
    if source.dtype not in _DTYPES or rois.dtype != source.dtype or columns != 5:
        return None
    options = (height, width), scale, ratio, aligned
    if (call := _prepare(_operand(source), _operand(rois), dx_shape, *options)) is None:
        return None
    with one_thread():
        inputs = [source, rois[:, 1:], rois[:, 0].to(torch.int64)]
    try:
        return call([None, *inputs] if dx_shape else inputs)[0]
    except InvalidArgumentError as error:
        if error.argument == "box_indices":
            # torchvision would read or write outside the tensor.
            raise RuntimeError(str(error)) from None
        return None
    except MemoryError:
        # torchvision needs less scratch.
        return None


def _kernel(name: str) -> Callable[..., Any]:
    def kernel(keyset: Any, *arguments: Any) -> Any:
        if _internals.key_below_autograd(keyset) == "CPU":
            with _internals.without_torch_function():
                if (result := _serve(*arguments)) is not None:
                    return result
        op = getattr(torch.ops.torchvision, name).default
        return op.redispatch(keyset.remove(_ABOVE_DEVICES), *arguments)

    return _internals.untraced(kernel)


def set_enabled(is_enabled: bool) -> None:
    with _lock:
        if _libraries and not is_enabled:
            _internals.withdraw(_libraries.pop())
        elif is_enabled and not _libraries:
            _libraries.append(library := torch.library.Library("torchvision", "IMPL"))
            for name in ("roi_align", "_roi_align_backward"):
                library.impl(name, _kernel(name), _ABOVE_DEVICES.name, with_keyset=True)
