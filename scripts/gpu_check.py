#!/usr/bin/env python3
"""Checks poolkit on this machine's GPU, within a time limit and without a network.

This is the `run` of the bundles that `make gpu-bundle` and `make gpu-bundle-quick` make. It exits
with 0 if every stage passed, with 1 if any failed, with 2 if it could not start, and with 3 if some
stage was incomplete. docs/gpu-check.md describes the stages.
"""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).resolve().parent
KERNELS, TESTS = (str(BUNDLE / "bin" / f"poolkit_{name}") for name in ("cuda_kernels", "gpu_tests"))
PROBLEMS, BENCH = BUNDLE / "bench/cuda_kernels.txt", BUNDLE / "bench/gpu"
PYTHON_TESTS = (
    "with_several/test_cuda_tensors.py",
    "with_torch/test_torch_adapter_cuda.py",
    "with_several/test_jax_adapter_cuda.py",
)
HUGE = r"^Huge\.|MoreThanTwoToThe31|TheGradientOnAnAxisOf16777217"
# Tests that sweep a range, so that no scale thins them.
SWEEPS = "EveryTailLength|EveryWindowWidth|ManySamples"
TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
PYTEST = (sys.executable, "-m", "pytest", "-rN", "--tb=short", "--show-capture=no")
QUICK_SECONDS = 55
FAILURES_SHOWN = 12
# A result in a log, as CTest writes it and as the other programs do.
RESULT = re.compile(
    r"^ *\d+/\d+ Test +#\d+: (?P<test>\S+) \.*[ *]*(?P<ending>\w+)"
    r"|^(?P<verdict>PASSED|FAILED|SKIPPED) +(?P<what>.*)",
    re.MULTILINE,
)


class Incomplete(Exception):
    """Says why a stage stops early."""


class Stage:
    """Runs programs until a deadline on the monotonic clock. They write straight to the log."""

    def __init__(self, arguments: argparse.Namespace, log: Path, deadline: float) -> None:
        self.arguments, self.log, self.deadline = arguments, log, deadline
        log.touch()
        self.start = log.stat().st_size

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def output(self) -> str:
        return self.log.read_bytes()[self.start :].decode(errors="replace")

    def results(self) -> list[tuple[str, str]]:
        """Each one's verdict, in lower case, and its name."""
        return [
            ((found["verdict"] or found["ending"]).lower(), found["what"] or found["test"])
            for found in RESULT.finditer(self.output())
        ]

    def failures(self) -> list[str]:
        return [f"{name} ({v})" for v, name in self.results() if v not in ("passed", "skipped")]

    def fail(self, what: str) -> None:
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"\nFAILED {what}\n")

    def run(self, *command: str, stdin: Any = subprocess.DEVNULL) -> int:
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                command, stdin=stdin, stdout=log, stderr=log, start_new_session=True
            )
        try:
            return process.wait(self.seconds_left())
        except subprocess.TimeoutExpired:
            raise Incomplete("its time ran out") from None
        finally:
            # It is not waited for, since one that is stuck in the driver would never end.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def check(self, *command: str, normal: tuple[int, ...]) -> None:
        """The program's results speak for it, if its status is `normal` and there are any."""
        if (status := self.run(*command)) not in normal or not self.results():
            self.fail(f"with status {status}: {' '.join(self.output().split())[-300:]}")

    def ctest(self, commands: dict[str, str], jobs: int, seconds: float, may_skip: bool) -> None:
        """Each shell command in a process of its own, since a fault breaks CUDA for a process."""
        if not commands:
            raise Incomplete("no test matches")
        with tempfile.TemporaryDirectory() as folder:
            with (Path(folder) / "CTestTestfile.cmake").open("w") as file:
                for name, command in commands.items():
                    # This keeps the log small even if every test fails.
                    line = f"{command} 2>&1 | cut -c -200 | sed -n 1,60p"
                    print(f"add_test([==[{name}]==] bash -o pipefail -c [==[{line}]==])", file=file)
                    if may_skip:
                        skip = 'SKIP_REGULAR_EXPRESSION "  SKIPPED "'
                        print(f"set_tests_properties([==[{name}]==] PROPERTIES {skip})", file=file)
            options = [f"-j{jobs}", "--timeout", f"{seconds:.0f}", "--output-on-failure"]
            self.check("ctest", "--test-dir", folder, *options, normal=(0, 8))

    def pytest(self, jobs: int, *options: str) -> None:
        limits = ["--timeout=60", "--timeout-method=thread", "--max-worker-restart=999"]
        self.check(*PYTEST, "-p", "gpu.results", f"-n{jobs}", *limits, *options, normal=(0, 1, 5))

    def test_names(self, program: str) -> list[str]:
        listing = subprocess.check_output(
            [program, "--gtest_list_tests"], text=True, timeout=self.seconds_left()
        )
        names, suite = [], ""
        for line in filter(None, listing.splitlines()):
            if line.startswith(" "):
                names.append(suite + line.split()[0])
            else:
                suite = line.split()[0]
        return [name for name in names if re.search(self.arguments.tests, name)]

    def google_tests(self, programs: list[str], pattern: str, variable: str, jobs: int) -> None:
        commands = {
            f"{Path(path).name}:{name}": f"{variable} {shlex.quote(path)} --gtest_filter={name}"
            for path in programs
            for name in self.test_names(path)
            if re.search(pattern, name)
        }
        self.ctest(commands, jobs, max(0.6 * self.seconds_left(), 1), may_skip=True)


def quick(stage: Stage) -> None:
    stage.deadline = min(stage.deadline, time.monotonic() + QUICK_SECONDS)
    text = PROBLEMS.read_text()
    # The processes share this file's position, so each goes on after the line where the last died.
    with PROBLEMS.open("rb", buffering=0) as problems:
        while (before := problems.tell()) < len(text):
            failures = stage.failures()
            status = stage.run(KERNELS, str(stage.arguments.mebibytes), stdin=problems)
            if status and (status != 1 or stage.failures() == failures):
                last = text[before : problems.tell()].splitlines()[-1:]
                stage.fail(f"{last[0] if last else 'the start'}: ended with status {status}")
            if problems.tell() == before:
                return


def tests(stage: Stage) -> None:
    programs = [str(BUNDLE / "bin" / f"poolkit_{name}") for name in ("isolation", "c_tests")]
    scale = f"POOLKIT_TEST_SCALE={stage.arguments.scale}"
    stage.google_tests([*programs, TESTS], "", scale, stage.arguments.jobs)


def huge(stage: Stage) -> None:
    # Each takes up to 17 GB of the host's memory.
    stage.google_tests([TESTS], HUGE, "POOLKIT_TEST_HUGE=1", max(stage.arguments.jobs // 4, 1))


def python(stage: Stage) -> None:
    files = [str(BUNDLE / "tests" / "frameworks" / name) for name in PYTHON_TESTS]
    stage.pytest(min(stage.arguments.jobs, 8), *files)
    ran = " ".join(name for verdict, name in stage.results() if verdict != "skipped")
    if idle := [name for name in PYTHON_TESTS if name not in ran]:
        raise Incomplete(f"no test ran in {', '.join(idle)}")


def programs(stage: Stage) -> None:
    stage.pytest(1, str(BENCH / "test_programs.py"))


def benchmark(stage: Stage) -> None:
    layers, cases = str(BENCH / "test_layers.py"), stage.arguments.cases
    try:
        stage.pytest(1, layers, "-k", f"({cases}) and not inductor")
        # torch.compile comes last. It first fills its cache on all cores, and those times are lost.
        compiled = [layers, "-k", f"({cases}) and inductor"]
        limit = ["timeout", f"{max(stage.seconds_left() / 2, 1):.0f}"]
        stage.run(*limit, *PYTEST, f"-n{stage.arguments.jobs}", "--maxschedchunk=1", *compiled)
        stage.pytest(1, *compiled)
    finally:
        report = [sys.executable, "-m", "gpu.report"]
        tables = subprocess.check_output(report, input=stage.output().encode())
        (stage.arguments.output / "benchmark.md").write_bytes(tables)


def sanitizer(stage: Stage) -> None:
    path = f"{os.environ['PATH']}:{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
    if not (program := shutil.which("compute-sanitizer", path=path)):
        raise Incomplete("compute-sanitizer was not found")
    # Some tests make calls fail on purpose, and some make none.
    common = [program, "--error-exitcode=1", "--report-api-errors=no", "--require-cuda-init=no"]
    common += ["--print-limit=5", "--target-processes=application-only", "--show-backtrace=device"]
    stage.run(*common, KERNELS, "1")
    if "not supported" in stage.output():
        raise Incomplete("compute-sanitizer does not support this device")
    # It starts slowly, so tests share processes.
    names = [name for name in stage.test_names(TESTS) if not re.search(SWEEPS, name)]
    parts = {"kernels": f"{shlex.quote(KERNELS)} 0 <{shlex.quote(str(PROBLEMS))}"}
    for shard in range(min(len(names), 16)):
        chosen = ":".join(names[shard::16])
        parts[f"shard{shard}"] = f"{shlex.quote(TESTS)} --gtest_brief=1 --gtest_filter={chosen}"
    commands = {}
    for name, part in parts.items():
        for tool in stage.arguments.tools:
            # Without padding, a stray access may land in the next allocation and go unseen.
            start = shlex.join(
                [*common, f"--tool={tool}", *["--padding=256"] * (tool == "memcheck")]
            )
            # The lines of kernels that pass would hide the findings.
            line = f"POOLKIT_TEST_SCALE=0.1 {start} {part} 2>&1 | sed /^PASSED/d"
            commands[f"{tool}.{name}"] = line
    # The tools slow kernels down so much that a long test is no sign of a hang.
    stage.ctest(commands, stage.arguments.jobs, stage.seconds_left() + 60, may_skip=False)


# Each one's function, its log, and its share of the time against the stages after it.
STAGES = {
    "quick": (quick, "quick.log", QUICK_SECONDS),
    "tests": (tests, "tests.log", 110),
    "python": (python, "python.log", 80),
    "programs": (programs, "programs.log", 25),
    "benchmark": (benchmark, "benchmark.log", 210),
    "sanitizer": (sanitizer, "tests.log", 55),
    "huge": (huge, "tests.log", 35),
}
FILES = {"summary.md", "benchmark.md", *(log for _, log, _ in STAGES.values())}


def parse_arguments() -> argparse.Namespace:
    stages = list(STAGES) if Path(TESTS).exists() else ["quick"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=Path("gpu-check"), help="the folder for logs and results")
    add("--stages", nargs="+", choices=stages, default=stages)
    add("--seconds", type=int, default=570, help="the limit for all stages together")
    add("--mebibytes", type=int, default=512, help="of each timing in quick, or 0 for none")
    add("--tests", default="", metavar="PATTERN", help="C++ tests whose name matches")
    add("--scale", type=float, default=0.2, help="the share of their random rounds")
    add("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    add("--cases", default="test", metavar="EXPRESSION", help="pytest's -k, for the benchmark")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at a time")
    arguments = parser.parse_args()
    if min(arguments.jobs, arguments.seconds, arguments.scale) <= 0:
        parser.error("--jobs, --seconds and --scale must be positive")
    return arguments


def say(output: Path, *lines: str) -> None:
    """To the terminal and the summary at once, so that both survive the run being killed."""
    text = "\n".join([*lines, ""]).encode()
    os.write(sys.stdout.fileno(), text)
    with (output / "summary.md").open("ab") as summary:
        summary.write(text)


def run_stage(name: str, arguments: argparse.Namespace, seconds: float) -> str:
    """Returns its status."""
    (function, log, _), start, remarks = STAGES[name], time.monotonic(), []
    stage = Stage(arguments, arguments.output / log, start + seconds)
    try:
        function(stage)
    except Incomplete as reason:
        remarks.append(f"- It stopped because {reason}.")
    except (OSError, subprocess.SubprocessError) as error:
        stage.fail(str(error))
    except KeyboardInterrupt:
        remarks.append("- It was interrupted.")
        raise
    finally:
        failures = stage.failures()
        status = "failed" if failures else "incomplete" if remarks else "passed"
        counts = [f"{n} {verdict}" for verdict, n in Counter(v for v, _ in stage.results()).items()]
        say(arguments.output, "", f"## {name}: {status} ({time.monotonic() - start:.0f} s)", "")
        say(arguments.output, f"{', '.join(counts) or 'No result'}; see {log}.", *remarks)
        for failure in failures[:FAILURES_SHOWN]:
            say(arguments.output, f"- {' '.join(failure.split())[:400]}")
        if name == "benchmark" and (tables := arguments.output / "benchmark.md").exists():
            say(arguments.output, "", tables.read_text("utf-8").split("\n## ")[0].strip())
    return status


def main() -> int:
    arguments = parse_arguments()
    end = time.monotonic() + arguments.seconds
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name, folder in (
        ("LD_LIBRARY_PATH", "lib"),
        ("PYTHONPATH", "python"),
        ("PYTHONPATH", "bench"),
    ):
        os.environ[name] = ":".join(filter(None, [str(BUNDLE / folder), os.environ.get(name)]))
    os.environ |= {"PYTHONUNBUFFERED": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        (arguments.output / name).unlink(missing_ok=True)

    say(arguments.output, f"# poolkit's GPU check of {(BUNDLE / 'commit').read_text().strip()}", "")
    probe = ["timeout", "--verbose", "30", KERNELS, "0"]
    probed = subprocess.run(probe, input="", capture_output=True, text=True, check=False)
    if probed.returncode:
        say(arguments.output, f"Nothing was checked: {probed.stderr.strip()}")
        return 2
    query = "nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader"
    say(arguments.output, subprocess.getoutput(f"timeout 5 {query}"))

    waiting, statuses = [name for name in STAGES if name in arguments.stages], []
    with contextlib.suppress(KeyboardInterrupt):
        for place, name in enumerate(waiting):
            share = STAGES[name][2] / sum(STAGES[later][2] for later in waiting[place:])
            statuses.append(run_stage(name, arguments, share * (end - time.monotonic())))
    return 1 if "failed" in statuses else 0 if statuses == ["passed"] * len(waiting) else 3


if __name__ == "__main__":
    sys.exit(main())
