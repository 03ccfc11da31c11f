"""How the command replaces a file."""

import contextlib
import errno
import os
import signal
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from command import X, saved, written
from poolkit.cli import main
from poolkit.cli._atomic import write_all
from poolkit.cli._failure import CommandError

pytestmark = pytest.mark.usefixtures("empty_folder")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")

POOL = "max_pool layout=NCHW window=2"
TARGET = Path("y.npy")
ACL = "system.posix_acl_access"


def existing(mode):
    TARGET.write_bytes(b"precious")
    TARGET.chmod(mode)


def replace():
    write_all({TARGET: lambda file: file.write(b"new")})


@contextlib.contextmanager
def umask(mask):
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


def test_the_output_may_replace_the_input_and_keeps_its_mode_and_links():
    np.save("x.npy", X)
    Path("x.npy").chmod(0o600)
    Path("link.npy").symlink_to("x.npy")
    written("link.npy", POOL, "x.npy")
    assert_array_equal(np.load("x.npy"), poolkit.max_pool(X, 2, layout="NCHW"))
    assert Path("x.npy").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_temporary_file_is_never_more_open_than_its_target(monkeypatch, mode):
    existing(mode)
    modes, real_open = [], os.open

    def note_mode(descriptor):
        modes.append(os.fstat(descriptor).st_mode & 0o777)
        return descriptor

    monkeypatch.setattr(os, "open", lambda *arguments: note_mode(real_open(*arguments)))
    with umask(0):
        write_all({TARGET: lambda file: note_mode(file.fileno())})
    assert [*modes, TARGET.stat().st_mode & 0o777] == [0o600, mode, mode]


def test_a_new_file_follows_the_umask():
    with umask(0o027):
        replace()
    assert TARGET.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("on_target", [False, True])
def test_the_access_list_is_the_targets_and_not_the_folders(on_target):
    # Linux's form: the owner, one more user who may read, the group, the mask and the others.
    entries = [(1, 6, -1), (2, 4, 4321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    existing(0o640)
    try:
        os.setxattr(*((TARGET, ACL) if on_target else (".", "system.posix_acl_default")), acl)
    except OSError:
        pytest.skip("the file system has no access lists")
    replace()
    kept = os.getxattr(TARGET, ACL) if ACL in os.listxattr(TARGET) else None
    assert kept == (acl if on_target else None)


def test_a_write_protected_target_is_refused(capsys):
    existing(0o444)
    assert main(["run", POOL, *saved(x=X), "-o", "y.npy", "--indices", "i.npy"]) == 1
    assert "cannot write y.npy: it is write-protected" in capsys.readouterr().err
    assert (TARGET.read_bytes(), sorted(os.listdir())) == (b"precious", ["x.npy", "y.npy"])


@needs_root
def test_the_owner_is_kept():
    existing(0o640)
    os.chown(TARGET, 4321, 4322)
    replace()
    assert (TARGET.stat().st_uid, TARGET.stat().st_gid, TARGET.read_bytes()) == (4321, 4322, b"new")


@needs_root
def test_an_owner_that_cannot_be_kept_is_an_error(monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    existing(0o666)
    os.chown(TARGET, 4321, 4322)
    monkeypatch.setattr(os, "fchown", refuse)
    with pytest.raises(CommandError, match="its owner and group cannot be kept"):
        replace()
    assert (TARGET.read_bytes(), os.listdir()) == (b"precious", ["y.npy"])


def test_sigterm_removes_the_temporary_files():
    existing(0o600)
    program = """if True:
        import os, signal, sys
        from poolkit.cli import main

        def fsync(descriptor):
            if len(os.listdir()) == 4:  # Both temporary files are there.
                os.kill(os.getpid(), signal.SIGTERM)

        os.fsync = fsync
        main(sys.argv[1:])
    """
    words = ["run", POOL, *saved(x=X), "-o", "y.npy", "--indices", "i.npy"]
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, b"")
    assert (TARGET.read_bytes(), sorted(os.listdir())) == (b"precious", ["x.npy", "y.npy"])


def test_signal_handlers_are_left_as_they_were():
    term = signal.getsignal(signal.SIGTERM)
    hangup = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        write_all({TARGET: lambda file: signal.raise_signal(signal.SIGHUP)})
    finally:
        assert signal.signal(signal.SIGHUP, hangup) == signal.SIG_IGN
    assert signal.getsignal(signal.SIGTERM) == term


def test_another_thread_can_write():
    with ThreadPoolExecutor(1) as threads:
        threads.submit(replace).result()
    assert TARGET.read_bytes() == b"new"
