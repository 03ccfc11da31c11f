"""GoogleTest programs, spread over many processes.

It is part of the GPU check, so it needs only Python's standard library.
"""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from gpu_processes import Ending, Runner

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
CRASHED, STALLED, UNFINISHED = "crashed", "stalled", "unfinished"
_VERDICTS = {"OK": PASSED, "FAILED": FAILED, "SKIPPED": SKIPPED}
_EVENT = re.compile(r"^\[ *(RUN|OK|FAILED|SKIPPED) *\] ([\w/]+\.[\w/]+)", re.MULTILINE)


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
