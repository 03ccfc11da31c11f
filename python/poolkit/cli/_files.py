"""Reading input files, and writing output files all or nothing."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from numpy.typing import NDArray

from . import _npy, _pictures
from ._failure import CommandError


class Input(NamedTuple):
    array: NDArray[Any]
    """C-contiguous and in native byte order, however the file had it. A picture starts as HWC."""
    is_picture: bool


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def read(path: Path) -> Input:
    """Reads a file by what it holds, whatever its name."""
    try:
        with path.open("rb") as file:
            start = file.read(8)
            if start.startswith((_pictures.PNG_SIGNATURE, _pictures.JPEG_SIGNATURE)):
                return Input(_pictures.read(start + file.read()), is_picture=True)
        if not start.startswith(_npy.SIGNATURE):
            raise ValueError("it is not a .npy, PNG or JPEG file" if start else "it is empty")
        return Input(_npy.read(path), is_picture=False)
    except Exception as error:  # NumPy's and Pillow's parsers raise all kinds.
        raise CommandError(f"cannot read {path}: {_reason(error)}") from error


def write_all(writers: Mapping[Path, Callable[[BinaryIO], None]]) -> None:
    """Writes each file beside its place, and moves them in only when all are whole."""
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            target = Path(os.path.realpath(path))
            if target.exists() and not target.is_file():
                raise CommandError(f"cannot write {path}: it is not a regular file")
            draft = target.with_name(f".poolkit-{secrets.token_hex(8)}.tmp")
            with draft.open("xb") as file:
                drafts[target] = draft
                write(file)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise CommandError(f"cannot write {path}: {_reason(error)}") from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
