"""Reading input files."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _npy, _pictures
from ._failure import CommandError, reason_for
from ._source import Part, Source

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


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The libraries' parsers raise all kinds.
        raise CommandError(f"cannot read {path}: {reason_for(error)}") from error


def _open(path: Path, held: contextlib.ExitStack) -> Source:
    file: BinaryIO = held.enter_context(path.open("rb"))
    start = file.read(_SIGNATURE_BYTES)
    if not start:
        raise ValueError("it is empty")
    if start.startswith(_npy.SIGNATURE):
        return _npy.opened(path)
    if not start.startswith(_TIFF_SIGNATURES):
        with _pictures.needing_the_extra():
            from . import _vips  # noqa: PLC0415 - optional
        return Source.of_picture(_vips.read(start, file))
    with _pictures.needing_the_extra():
        from . import _tiff  # noqa: PLC0415 - optional
    if not file.seekable():
        file = io.BytesIO(start + file.read())
    file.seek(0)
    return _tiff.opened(file, held)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Source]:
    """Opens a file by what it holds, whatever its name."""
    with contextlib.ExitStack() as held:
        with _reading(path):
            source = _open(path, held)

        def read_part(part: Part) -> NDArray[Any]:
            with _reading(path):
                return source.read(part)

        yield source._replace(read=read_part)


def read(path: Path) -> Input:
    """The whole of a file."""
    with opened(path) as source:
        return Input(np.asarray(source.read(()), order="C"), source.channels)
