"""Reading input files."""

import io
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from numpy.typing import NDArray

from . import _npy, _pictures
from ._failure import CommandError, reason_for

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SIGNATURE_BYTES = 64


class Input(NamedTuple):
    array: NDArray[Any]
    """C-contiguous and in native byte order, however the file had it."""
    channels: _pictures.Channels | None
    """None unless it is a picture, whose array starts as HWC, DHWC or NDHWC."""

    @property
    def is_picture(self) -> bool:
        return self.channels is not None


def _read_picture(start: bytes, file: BinaryIO) -> _pictures.Picture:
    if not start.startswith(_TIFF_SIGNATURES):
        with _pictures.needing_the_extra():
            from . import _vips  # noqa: PLC0415 - optional
        return _vips.read(start, file)
    with _pictures.needing_the_extra():
        from . import _tiff  # noqa: PLC0415 - optional
    if not file.seekable():
        return _tiff.read(io.BytesIO(start + file.read()))
    file.seek(0)
    return _tiff.read(file)


def read(path: Path) -> Input:
    """Reads a file by what it holds, whatever its name."""
    try:
        with path.open("rb") as file:
            start = file.read(_SIGNATURE_BYTES)
            if not start:
                raise ValueError("it is empty")
            if not start.startswith(_npy.SIGNATURE):
                return Input(*_read_picture(start, file))
        return Input(_npy.read(path), None)
    except Exception as error:  # The libraries' parsers raise all kinds.
        raise CommandError(f"cannot read {path}: {reason_for(error)}") from error
