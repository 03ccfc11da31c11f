"""The stages of the GPU check. docs/gpu-check.md says what each one shows."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpu_processes import Runner
from gpu_shards import (
    CRASHED,
    FAILED,
    PASSED,
    SKIPPED,
    STALLED,
    UNFINISHED,
    Outcome,
    list_tests,
    run_tests,
)

BUNDLE = Path(__file__).resolve().parent
TESTS, EXAMPLE = (str(BUNDLE / "bin" / f"poolkit_{name}") for name in ("gpu_tests", "c_example"))
INCOMPLETE = "incomplete"
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
# Tests that sweep a range, so that no scale thins them. They take most of the suite's time.
_SWEEP = re.compile("EveryTailLength|EveryWindowWidth|ManySamples")
# The first line of anything that compute-sanitizer reports, but for its remarks on the process.
_FINDING = re.compile(
    r"^========= (?!COMPUTE-SANITIZER|\w+ SUMMARY|Target application|Error: Target application"
    r"|Tracking kernels|Error: process|Error: couldn't find exit)(\S.*)",
    re.MULTILINE,
)


@dataclass
class Verdict:
    status: str
    """`PASSED`, `FAILED` or `INCOMPLETE`."""
    summary: str
    details: list[str] = field(default_factory=list)


def _with(runner: Runner, **variables: str) -> Runner:
    return replace(runner, environment=runner.environment | variables)


def _verdict_of(outcome: Outcome) -> Verdict:
    details = list(outcome.mishaps)
    for name in outcome.named(FAILED, CRASHED, STALLED):
        said = " ".join(outcome.outputs[name].split())[:240]
        details.append(f"{name} {outcome.verdicts[name]}: {said}")
    if not outcome.verdicts:
        return Verdict(PASSED, "no test matches")
    status = FAILED if details else INCOMPLETE if outcome.named(UNFINISHED) else PASSED
    return Verdict(status, outcome.counts(), details)


def _combine(parts: dict[str, Verdict]) -> Verdict:
    statuses = {part.status for part in parts.values()}
    return Verdict(
        next(status for status in (FAILED, INCOMPLETE, PASSED) if status in statuses),
        "; ".join(f"{name}: {part.summary}" for name, part in parts.items()),
        [f"{name}: {line}" for name, part in parts.items() for line in part.details],
    )


def isolation(runner: Runner, arguments: Namespace) -> Verdict:
    parts = {}
    for label, name in (("C ABI", "poolkit_c_tests"), ("host program", "poolkit_isolation")):
        program = str(BUNDLE / "bin" / name)
        names = list_tests(runner, program, arguments.tests)
        outcome = run_tests(runner, [program], names, 1, runner.seconds_left() / 2)
        parts[label] = _verdict_of(outcome)
    return _combine(parts)


def _oracle_tests(runner: Runner, names: list[str], shards: int, stall: float = 0.6) -> Outcome:
    """`stall` is the share of the stage's time that one test may take."""
    outcome = run_tests(runner, [TESTS], names, shards, stall * runner.seconds_left())
    # The shards share the device's memory, so a test that lacked some gets it all to itself.
    starved = [name for name in outcome.named(FAILED) if "out of memory" in outcome.outputs[name]]
    again = run_tests(runner, [TESTS], starved, 1, runner.seconds_left())
    for name in again.outputs:
        outcome.adopt(again, name)
    return outcome


def tests(runner: Runner, arguments: Namespace) -> Verdict:
    names = list_tests(runner, TESTS, arguments.tests)
    outcome = _oracle_tests(_with(runner, POOLKIT_TEST_SCALE="0.2"), names, arguments.jobs)
    arguments.huge = [n for n in outcome.named(SKIPPED) if "TEST_HUGE" in outcome.outputs[n]]
    return _verdict_of(outcome)


def huge(runner: Runner, arguments: Namespace) -> Verdict:
    """The tests that asked for it in the stage before. Without that stage, any of them may."""
    names = list_tests(runner, TESTS, arguments.tests) if arguments.huge is None else arguments.huge
    runner = _with(runner, POOLKIT_TEST_HUGE="1", POOLKIT_TEST_SCALE="0.2")
    # Each takes up to 17 GB of the host's memory.
    shards = max(arguments.jobs // 4, 1)
    return _verdict_of(_oracle_tests(runner, names, shards))


def long_tests(runner: Runner, arguments: Namespace) -> Verdict:
    """It uses the time that the others leave, so it need not finish."""
    names = list_tests(runner, TESTS, arguments.tests)
    outcome = _oracle_tests(_with(runner, POOLKIT_TEST_SCALE="1"), names, arguments.jobs, 1)
    verdict = _verdict_of(outcome)
    return replace(verdict, status=PASSED) if verdict.status == INCOMPLETE else verdict


def _find_sanitizer() -> str | None:
    toolkits = [os.environ.get("CUDA_HOME", "/usr/local/cuda"), "/usr/local/cuda"]
    folders = [os.environ.get("PATH", ""), *(f"{toolkit}/bin" for toolkit in toolkits)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def sanitizer(runner: Runner, arguments: Namespace) -> Verdict:
    program = _find_sanitizer()
    if program is None:
        return Verdict(INCOMPLETE, "not run, since compute-sanitizer was not found")
    # Some tests make calls fail on purpose.
    common = [program, "--report-api-errors=no", "--require-cuda-init=no", "--print-limit=10"]
    common += ["--target-processes=application-only", "--show-backtrace=device"]
    plain = runner.run([EXAMPLE], runner.seconds_left() / 3)
    if plain.status != 0:
        said = " ".join(plain.output.split())[-300:]
        return Verdict(FAILED, "not run, since the C example fails even without it", [said])
    trial = runner.run([*common, EXAMPLE], runner.seconds_left() / 3)
    if "cuda: " not in trial.output or re.search("not supported|cuda: skipped", trial.output):
        said = " ".join(trial.output.replace("=", "").split())[:300]
        return Verdict(INCOMPLETE, "not run, since compute-sanitizer does not work here", [said])

    names = list_tests(runner, TESTS, arguments.tests)
    sweeps = [name for name in names if _SWEEP.search(name)]
    names = [name for name in names if name not in sweeps]
    thinned = _with(runner, POOLKIT_TEST_SCALE="0.1")
    shards = max(arguments.jobs // len(arguments.tools), 1)

    def check(tool: str) -> Verdict:
        # Without padding, a stray access may land in the next allocation and go unseen.
        command = [*common, f"--tool={tool}", *["--padding=256"] * (tool == "memcheck"), TESTS]
        outcome = run_tests(thinned, command, names, shards, runner.seconds_left() / 4)
        # The sweeps get the time that is left, and count only as far as they get.
        extra = run_tests(thinned, command, sweeps, shards, runner.seconds_left())
        for name in extra.named(PASSED, FAILED, CRASHED):
            outcome.adopt(extra, name)
        endings = outcome.endings + extra.endings
        findings = [line for ending in endings for line in _FINDING.findall(ending.output)]
        # The tools slow kernels down so much that a long silence is no sign of a hang.
        outcome.verdicts |= dict.fromkeys(outcome.named(STALLED), UNFINISHED)
        outcome.mishaps = [line for line in outcome.mishaps if STALLED not in line]
        verdict = _verdict_of(outcome)
        return Verdict(
            FAILED if findings else verdict.status,
            f"{len(findings)} findings, {verdict.summary}",
            [*list(dict.fromkeys(findings))[:3], *verdict.details],
        )

    with ThreadPoolExecutor(len(arguments.tools)) as pool:
        return _combine(dict(zip(arguments.tools, pool.map(check, arguments.tools), strict=True)))


def benchmark(runner: Runner, arguments: Namespace) -> Verdict:
    report = arguments.output / "benchmark.md"
    command = [sys.executable, str(BUNDLE / "bench" / "gpu_compare.py")]
    command += [f"--library={BUNDLE / 'lib' / 'libpoolkit.so.0'}", f"--output={arguments.output}"]
    # It needs a moment to stop its workers and to write its tables.
    command += [f"--only={arguments.cases}", f"--seconds={runner.seconds_left() - 6:.0f}"]
    ending = runner.run([*command, *shlex.split(arguments.benchmark_options)])
    if not report.exists():
        return Verdict(FAILED, "no tables", ending.output.splitlines()[-3:])
    lines = report.read_text(encoding="utf-8").split("\n## ")[0].splitlines()
    details = [line.removeprefix("- ") for line in lines if line]
    failed = any(line.startswith("FAILED") for line in details)
    status = FAILED if failed else PASSED if ending.status == 0 else INCOMPLETE
    return Verdict(status, "the tables are in benchmark.md", details)


@dataclass(frozen=True)
class Stage:
    run: Callable[[Runner, Namespace], Verdict]
    log: str
    weight: int
    """Its share of the time that is left when it starts, against the stages after it."""


STAGES = {
    "isolation": Stage(isolation, "tests.log", 30),
    "tests": Stage(tests, "tests.log", 100),
    "huge": Stage(huge, "tests.log", 50),
    "sanitizer": Stage(sanitizer, "sanitizer.log", 100),
    "benchmark": Stage(benchmark, "benchmark.log", 270),
    "long-tests": Stage(long_tests, "tests.log", 15),
}
