"""Processes under a deadline.

It is part of the GPU check, so it needs only Python's standard library.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

# What is kept of one process's output, and of one log.
KEPT_BYTES = 200_000
LOG_BYTES = 12_000_000

_running: set[int] = set()
_log_lock = threading.Lock()


def kill_all() -> None:
    for group in list(_running):
        _kill(group)


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


@dataclass
class Ending:
    output: str
    status: int | None
    """None if the process had to be killed."""


@dataclass
class Runner:
    """Starts processes that end by `deadline`, on the monotonic clock, and logs their output."""

    log: Path
    deadline: float
    environment: dict[str, str]

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, command: list[str], patience: float = float("inf")) -> Ending:
        """The process, and all that it started, is also killed after that long without output."""
        started = time.monotonic()
        with tempfile.TemporaryFile() as output:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=self.environment,
                    start_new_session=True,
                )
            except OSError as error:
                return Ending(str(error), 127)
            _running.add(process.pid)
            size, changed = 0, started
            while (status := process.poll()) is None and self.seconds_left() > 0:
                time.sleep(0.02)
                if size != (size := os.fstat(output.fileno()).st_size):
                    changed = time.monotonic()
                if time.monotonic() - changed > patience:
                    break
            # It is not waited for, since one that is stuck in the driver would never end.
            _kill(process.pid)
            _running.discard(process.pid)
            output.seek(0)
            ending = Ending(output.read(100 * KEPT_BYTES).decode(errors="replace"), status)
        self._write_log(command, ending, time.monotonic() - started)
        return ending

    def _write_log(self, command: list[str], ending: Ending, seconds: float) -> None:
        kept = ending.output
        if len(kept) > KEPT_BYTES:
            kept = f"{kept[: KEPT_BYTES // 2]}\n[...]\n{kept[-KEPT_BYTES // 2 :]}"
        end = "killed" if ending.status is None else f"status {ending.status}"
        with _log_lock, self.log.open("a", encoding="utf-8") as log:
            if log.tell() < LOG_BYTES:
                log.write(f"$ {' '.join(command)[:300]}\n{kept}[{end} after {seconds:.1f} s]\n\n")
