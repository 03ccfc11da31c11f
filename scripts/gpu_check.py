#!/usr/bin/env python3
"""Checks poolkit on this machine's GPU, within a time limit and without a network.

This is the bundle's `run`, which `make gpu-bundle` makes. It exits with 0 if every stage passed,
with 1 if any failed, with 2 if it could not start, and with 3 if some stage was incomplete.
"""

from __future__ import annotations

import argparse
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from gpu_processes import Runner, kill_all
from gpu_shards import FAILED, PASSED
from gpu_stages import BUNDLE, EXAMPLE, SANITIZER_TOOLS, STAGES, Verdict

DETAILS_SHOWN = 12
# After the stages' time, this much is left for the last resort.
GRACE_SECONDS = 10
RESULTS = ("summary.md", "benchmark.md", "benchmark.jsonl", *(s.log for s in STAGES.values()))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=Path("gpu-check"), help="the folder for logs and results")
    add("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    add("--seconds", type=int, default=570, help="the limit for all stages together")
    add("--tests", default="", metavar="PATTERN", help="tests whose name matches")
    add("--cases", default="", metavar="PATTERN", help="benchmark cases whose name matches")
    add("--tools", nargs="+", choices=SANITIZER_TOOLS, default=SANITIZER_TOOLS)
    add("--benchmark-options", default="", metavar="TEXT", help="more for gpu_compare.py")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at a time")
    arguments = parser.parse_args()
    if min(arguments.jobs, arguments.seconds) < 1:
        parser.error("--jobs and --seconds must be positive")
    arguments.huge = None
    return arguments


class Summary:
    """Goes to the terminal and to its file at once, so that both survive the run being killed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, *lines: str) -> None:
        text = "\n".join([*lines, ""]).encode()
        os.write(sys.stdout.fileno(), text)
        with self.path.open("ab") as file:
            file.write(text)

    def add_stage(self, name: str, verdict: Verdict, seconds: float) -> None:
        details = [f"- {line}" for line in verdict.details[:DETAILS_SHOWN]]
        if len(verdict.details) > DETAILS_SHOWN:
            details.append(f"- {len(verdict.details) - DETAILS_SHOWN} more are in the log.")
        heading = f"## {name}: {verdict.status} ({seconds:.0f} s)"
        self.add("", heading, "", verdict.summary, *details)


def probe(runner: Runner) -> str:
    """Chooses the libraries, and says why no stage can run if none can."""
    folders = [str(BUNDLE / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    runner.environment["LD_LIBRARY_PATH"] = os.pathsep.join(folders)
    ending = runner.run([EXAMPLE])
    if "not found" in ending.output or "error while loading" in ending.output:
        runner.environment["LD_LIBRARY_PATH"] += os.pathsep + str(BUNDLE / "lib" / "spare")
        ending = runner.run([EXAMPLE])
    if ending.status is None:
        return "the C example hangs"
    if "cuda: skipped" in ending.output:
        return ending.output.partition("poolkit_check_device: ")[2].strip().removesuffix(")")
    # If it merely fails or crashes, the stages will show more.
    return ending.output.strip() if ending.status in (126, 127) or "GLIBC" in ending.output else ""


def describe_machine(runner: Runner, jobs: int) -> str:
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"]
    ending = runner.run(query, patience=5)
    device = ending.output.splitlines()[0] if ending.status == 0 else "a device without nvidia-smi"
    commit = (BUNDLE / "commit").read_text().strip() or "unknown"
    return f"Commit {commit} on {device}, with {jobs} processes at a time."


def main() -> int:
    arguments = parse_arguments()
    end = time.monotonic() + arguments.seconds
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in RESULTS:
        (arguments.output / name).unlink(missing_ok=True)
    summary = Summary(arguments.output / "summary.md")

    def give_up(number: int, _: object) -> None:
        kill_all()
        summary.add("", f"The check was cut short by {signal.Signals(number).name}.")
        os._exit(1)

    for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, give_up)
    signal.alarm(arguments.seconds + GRACE_SECONDS)

    summary.add("# poolkit's GPU check", "")
    environment = dict(os.environ)
    runner = Runner(arguments.output / "tests.log", min(end, time.monotonic() + 60), environment)
    if obstacle := probe(runner):
        summary.add(f"Nothing was checked: {obstacle}")
        return 2
    summary.add(describe_machine(runner, arguments.jobs))

    waiting = [name for name in STAGES if name in arguments.stages]
    statuses = set()
    for place, name in enumerate(waiting):
        stage, start = STAGES[name], time.monotonic()
        share = stage.weight / sum(STAGES[later].weight for later in waiting[place:])
        runner = Runner(arguments.output / stage.log, start + share * (end - start), environment)
        try:
            verdict = stage.run(runner, arguments)
        except Exception:
            verdict = Verdict(FAILED, "the stage broke", traceback.format_exc().splitlines()[-3:])
        summary.add_stage(name, verdict, time.monotonic() - start)
        statuses.add(verdict.status)
    return 1 if FAILED in statuses else 0 if statuses == {PASSED} else 3


if __name__ == "__main__":
    sys.exit(main())
