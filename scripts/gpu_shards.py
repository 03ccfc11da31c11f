"""Processes under a deadline, and GoogleTest programs spread over many of them.

It is part of the GPU check, so it needs only Python's standard library.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

# What is kept of one process's output, and of one log.
KEPT_BYTES = 200_000
LOG_BYTES = 12_000_000

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
CRASHED, STALLED, UNFINISHED = "crashed", "stalled", "unfinished"
_VERDICTS = {"OK": PASSED, "FAILED": FAILED, "SKIPPED": SKIPPED}
_EVENT = re.compile(r"^\[ *(RUN|OK|FAILED|SKIPPED) *\] ([\w/]+\.[\w/]+)", re.MULTILINE)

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


@dataclass
class Outcome:
    verdicts: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    """What each test printed."""
    endings: list[Ending] = field(default_factory=list)
    mishaps: list[str] = field(default_factory=list)
    """How processes crashed or hung while no test was running."""

    def named(self, *verdicts: str) -> list[str]:
        return sorted(name for name, verdict in self.verdicts.items() if verdict in verdicts)

    def adopt(self, other: Outcome, name: str) -> None:
        self.verdicts[name], self.outputs[name] = other.verdicts[name], other.outputs[name]

    def counts(self) -> str:
        verdicts = (PASSED, FAILED, CRASHED, STALLED, SKIPPED, UNFINISHED)
        return ", ".join(f"{len(self.named(v))} {v}" for v in verdicts if self.named(v))


def list_tests(runner: Runner, program: str, pattern: str) -> list[str]:
    ending = runner.run([program, "--gtest_list_tests"])
    if ending.status != 0:
        raise RuntimeError(f"{Path(program).name} does not start: {ending.output[-300:]}")
    names, suite = [], ""
    for line in ending.output.splitlines():
        if line.startswith("  "):
            names.append(suite + line.split()[0])
        elif line:
            suite = line.split()[0]
    return [name for name in names if re.search(pattern, name)]


def _judge(ending: Ending, out_of_time: bool, outcome: Outcome) -> None:
    """Up to the first failure, after which GoogleTest only pretends to run the tests."""
    current, start = "", 0
    for event in _EVENT.finditer(ending.output):
        if event[1] == "RUN":
            current, start = event[2], event.end()
        elif event[2] == current:
            outcome.verdicts[current] = _VERDICTS[event[1]]
            outcome.outputs[current] = ending.output[start : event.start()]
            current = ""
            if event[1] == "FAILED":
                return
    if ending.status is None and out_of_time:
        return
    verdict = STALLED if ending.status is None else CRASHED
    if current:
        outcome.verdicts[current] = verdict
        outcome.outputs[current] = ending.output[start:]
    elif ending.status != 0:
        said = " ".join(ending.output.split())[-240:]
        outcome.mishaps.append(f"A process {verdict} outside a test: {said}")


def run_tests(
    runner: Runner, command: list[str], names: list[str], shards: int, patience: float
) -> Outcome:
    """A fault breaks CUDA for a whole process, so after any failure a shard starts a new one."""
    outcome = Outcome(dict.fromkeys(names, UNFINISHED))

    def run_shard(waiting: list[str]) -> None:
        while waiting and runner.seconds_left() > 0:
            flags = ["--gtest_color=no", "--gtest_fail_fast", "--gtest_filter=" + ":".join(waiting)]
            ending = runner.run([*command, *flags], patience)
            outcome.endings.append(ending)
            _judge(ending, runner.seconds_left() <= 0, outcome)
            left = [name for name in waiting if outcome.verdicts[name] == UNFINISHED]
            if left == waiting:
                return
            waiting = left

    with ThreadPoolExecutor(shards) as pool:
        list(pool.map(run_shard, [names[shard::shards] for shard in range(shards)]))
    return outcome
