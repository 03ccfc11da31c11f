"""The devices that ops can run on."""

from . import _core


def devices() -> list[str]:
    """The name "cpu", and one such as "cuda:0" for each CUDA device that poolkit can use.

    Asking starts CUDA's driver, after which a forked process cannot use CUDA.

    Example:
        >>> import poolkit
        >>> poolkit.devices()[0]
        'cpu'
    """
    indices = range(_core.cuda_device_count())
    return ["cpu", *(f"cuda:{index}" for index in indices if not _core.why_unavailable(index))]


def complaints() -> list[str]:
    """Why there is no CUDA device, or why some cannot be used."""
    reasons = map(_core.why_unavailable, range(max(_core.cuda_device_count(), 1)))
    return [reason for reason in reasons if reason]
