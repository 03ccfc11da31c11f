"""What a run is fed, as operands."""

from typing import Any

from . import _core
from ._arrays import Operand, read_array
from ._cuda_tensor import CudaView
from ._errors import PoolkitError, UnsupportedError, blame, refusal
from ._numbers import is_plain, read_like
from ._value import Value

_OP = "placeholder"


def read_feed(placeholder: Value, given: Any) -> Operand:
    """An array as it is, for the library to check. Plain numbers have no source."""
    try:
        if is_plain(given):
            return read_like(_OP, "feed", given, placeholder.dtype, placeholder.shape)
        return read_array(_OP, "feed", given)
    except PoolkitError as error:
        blame(error, placeholder.name)
        raise


def ordered_stream(feeds: list[Operand]) -> int:
    """The stream of the first feed on CUDA, which now follows those of the others. Or else 0.

    A run has finished when it returns, so nothing needs to follow it.
    """
    views = [feed.array for feed in feeds if type(feed.array) is CudaView]
    if not views:
        return 0
    device, stream = views[0].device, views[0].stream
    for other in {view.stream for view in views if view.device == device} - {stream}:
        # The library would refuse the run too, but only after this had spoiled the capture.
        if _core.is_capturing(device, stream) or _core.is_capturing(device, other):
            complaint = "must not be on a stream that is being captured, since a run waits"
            raise refusal("run", "feeds", complaint, UnsupportedError)
        _core.order_streams(device, other, stream)
    return stream
