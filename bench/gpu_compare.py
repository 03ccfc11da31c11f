"""Times poolkit on a GPU beside its peers and a copy, and writes Markdown tables.

docs/gpu-check.md describes the method. This process never starts CUDA. It forks a worker, and
another whenever that dies, so a contender that crashes or hangs costs only itself.
"""

import argparse
import faulthandler
import gc
import multiprocessing
import os
import sys
import time
from pathlib import Path

import torch

import workloads
from gpu import inductor, report
from gpu.cases import Case, scaled
from gpu.contest import Contest, module_of
from gpu.report import COMPILED, CONTENDERS, PEERS, POOLKIT

WORKLOADS = [Path(__file__).parent / "gpu" / "mixed_precision.txt", workloads.DEFAULT_PATH]
COMPILING_SHARE = 0.3
FORK = multiprocessing.get_context("fork")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, required=True, help="the folder for benchmark.md and its samples")
    add("--workloads", type=Path, nargs="+", default=WORKLOADS)
    add("--only", default="", metavar="PATTERN", help="cases whose name matches")
    add("--peers", nargs="*", choices=PEERS.values(), default=PEERS.values())
    add("--rounds", type=int, default=5, choices=range(2, 100), metavar="N")
    add("--seconds", type=float, default=540, help="the time that torch.compile must fit into")
    add("--patience", type=float, default=40, help="seconds without progress that mean a hang")
    add("--compilers", type=int, default=max(len(os.sched_getaffinity(0)) - 2, 1))
    add("--dry-run", action="store_true", help="tiny shapes on the CPU, and no figures")
    return parser.parse_args()


def case_of(problem: str, channels_last: bool, dry_run: bool) -> Case:
    return Case(scaled(problem, dry_run), channels_last, "cpu" if dry_run else "cuda")


def compile_case(problem: str, channels_last: bool, dry_run: bool) -> None:
    for route in inductor.routes(case_of(problem, channels_last, dry_run)):
        route.run()
    torch.cuda.empty_cache()


class Benchmark:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.end = time.monotonic() + arguments.seconds
        self.cases = {
            f"{name} {'last' if last else 'first'}": (problem, last, arguments.dry_run)
            for path in arguments.workloads
            for name, problem, last in workloads.read(path, arguments.only)
        }
        self.contenders = [POOLKIT, *(name for name in PEERS if PEERS[name] in arguments.peers)]
        self.journal = arguments.output / "benchmark.jsonl"
        self.tables = arguments.output / "benchmark.md"
        # Who is left out of each case, and why.
        self.notes: dict[str, dict[str, str]] = {name: {} for name in self.cases}
        # The contender that the worker is running, who is blamed if it dies.
        self.running = FORK.Array("c", 64, lock=False)

    def waiting(self) -> list[str]:
        return list(self.cases)[len(report.read(self.journal)) :]

    def compile_ahead(self) -> None:
        """Fills `torch.compile`'s cache on disk, on all cores."""
        end = time.monotonic() + COMPILING_SHARE * self.arguments.seconds
        with FORK.Pool(min(self.arguments.compilers, len(self.cases))) as pool:
            jobs = {name: pool.apply_async(compile_case, case) for name, case in self.cases.items()}
            for name, job in jobs.items():
                job.wait(max(end - time.monotonic(), 0))
                if not job.ready():
                    self.notes[name][COMPILED] = "not compiled within its share of the time"

    def announce(self, contender: str) -> None:
        self.running.value = contender.encode()
        # This ends the process even if it is stuck in the driver.
        faulthandler.dump_traceback_later(self.arguments.patience, exit=True)

    def machine(self) -> str:
        device = "the CPU" if self.arguments.dry_run else torch.cuda.get_device_name()
        loaded = [name for name in self.contenders if f"gpu.{CONTENDERS[name]}" in sys.modules]
        return f"On {device}: {', '.join(f'{n} {module_of(n).version()}' for n in loaded)}."

    def work(self) -> None:
        """Goes on from where the journal ends."""
        waiting, start = self.waiting(), time.monotonic()
        for done, name in enumerate(waiting):
            is_late = time.monotonic() > start + (self.end - start) * (done + 3) / len(waiting)
            if is_late and COMPILED in self.contenders:
                self.notes[name][COMPILED] = "left out for lack of time"
            contest = Contest(case_of(*self.cases[name]), self.notes[name], self.announce)
            contest.enter(self.contenders)
            result = contest.time(name, self.arguments.rounds)
            self.announce("")
            result.append_to(self.journal)
            results, dry_run = report.read(self.journal), self.arguments.dry_run
            text = report.render(self.machine(), results, len(self.cases), dry_run)
            self.tables.write_text(text, encoding="utf-8")
            print(
                f"PASSED {name}" if result.passed else f"FAILED {name}: {result.notes}", flush=True
            )
            del contest
            gc.collect()
            gc.freeze()  # Or each collection would walk all of the frameworks' objects.
            torch.cuda.empty_cache()

    def supervise(self) -> None:
        deaths = []
        while self.waiting():
            self.running.value = b""
            worker = FORK.Process(target=self.work, daemon=True)
            worker.start()
            worker.join()
            if not (waiting := self.waiting()):
                return
            culprit = self.running.value.decode()
            if not culprit or culprit in self.notes[waiting[0]]:
                sys.exit(f"the worker ended with status {worker.exitcode} in {waiting[0]}")
            deaths.append(culprit)
            self.notes[waiting[0]][culprit] = "crashed or hung; see the log"
            if culprit in PEERS and deaths.count(culprit) > 1:
                for name in waiting[1:]:
                    self.notes[name][culprit] = "left out after it crashed or hung twice"


def main() -> int:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    benchmark = Benchmark(arguments := parse_arguments())
    if not benchmark.cases:
        sys.exit(f"no case matches {arguments.only!r}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    benchmark.journal.write_text("")
    if COMPILED in benchmark.contenders:
        benchmark.compile_ahead()
    benchmark.supervise()
    sys.stdout.buffer.write(benchmark.tables.read_bytes())
    return 0 if all(result.passed for result in report.read(benchmark.journal)) else 1


if __name__ == "__main__":
    sys.exit(main())
