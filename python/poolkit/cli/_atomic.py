"""Writing output files all or nothing, through temporary files beside them."""

import contextlib
import os
import secrets
import signal
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from ._failure import CommandError, reason_for

Writer = Callable[[BinaryIO], object]

_ACL = "system.posix_acl_access"
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def _removed_at_the_end(temporaries: Mapping[Path, Path]) -> Iterator[None]:
    """Removes the files on leaving, and also on a fatal signal, which unwinds no stack."""

    def remove() -> None:
        for temporary in temporaries.values():
            with contextlib.suppress(OSError):
                temporary.unlink()

    def end(number: int, _frame: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # A container's first process outlives its own signal.

    # Only the main thread may set handlers. A signal that is ignored, as under nohup, stays so.
    is_main = threading.current_thread() is threading.main_thread()
    handled = [n for n in _ENDING_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, end)
    try:
        yield
    finally:
        remove()
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _replaced(target: Path) -> os.stat_result | None:
    """The status of the file that is there, if any. A rename would ignore its protection."""
    try:
        status = target.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a regular file")
    # Root has access to any file, so the mode is asked as well.
    if not status.st_mode & 0o222 or not os.access(target, os.W_OK, effective_ids=True):
        raise OSError("it is write-protected")
    return status


def _acl_of(file: Path | int) -> bytes | None:
    try:
        return os.getxattr(file, _ACL)
    except OSError:  # The file has none, or its file system knows none.
        return None


def _copy_access(target: Path, status: os.stat_result, temporary: int) -> None:
    """The owner comes first, so that the group's rights never go to another group."""
    own = os.fstat(temporary)
    if (own.st_uid, own.st_gid) != (status.st_uid, status.st_gid):
        try:
            os.fchown(temporary, status.st_uid, status.st_gid)
        except OSError as error:
            raise OSError(
                "its owner and group cannot be kept; remove it first or choose another name"
            ) from error
    if acl := _acl_of(target):
        os.setxattr(temporary, _ACL, acl)
    elif _acl_of(temporary):  # From the folder's default.
        os.removexattr(temporary, _ACL)
    os.fchmod(temporary, stat.S_IMODE(status.st_mode))


def _write_temporary(temporary: Path, target: Path, write: Writer) -> None:
    status = _replaced(target)
    # Whoever opens a file keeps their access, so it must be private from the start.
    mode = 0o666 if status is None else status.st_mode & 0o600
    with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if status is not None:
            _copy_access(target, status, file.fileno())
        write(file)
        file.flush()
        os.fsync(file.fileno())


def write_all(writers: Mapping[Path, Writer]) -> None:
    """Writes each file beside its target, and renames them only when all are complete."""
    temporaries: dict[Path, Path] = {}
    with _removed_at_the_end(temporaries):
        try:
            for path, write in writers.items():
                target = Path(os.path.realpath(path))
                temporaries[target] = target.with_name(f".poolkit-{secrets.token_hex(8)}.tmp")
                _write_temporary(temporaries[target], target, write)
            for path, temporary in temporaries.items():
                temporary.replace(path)
        except OSError as error:
            raise CommandError(f"cannot write {path}: {reason_for(error)}") from error
