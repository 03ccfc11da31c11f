"""Times poolkit on a GPU beside its peers and a copy, and writes Markdown tables.

docs/gpu-check.md describes the method. This process only supervises, so that a contender that
crashes or hangs costs one case and not the run.
"""

import argparse
import contextlib
import importlib
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workloads
from gpu import report
from gpu.abi import Library, PoolkitError
from gpu.journal import COMPILED, PEERS, POOLKIT, Entry, Journal, case_name

COMPILING_SHARE = 0.3
POLL_SECONDS = 0.2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--library", type=Path, required=True, help="the path of libpoolkit.so")
    add("--output", type=Path, required=True, help="the folder for benchmark.md and its journal")
    add("--workloads", type=Path, default=workloads.DEFAULT_PATH)
    add("--only", default="", metavar="PATTERN", help="cases whose name matches")
    add("--peers", nargs="*", choices=PEERS.values(), default=PEERS.values())
    add("--rounds", type=int, default=5, choices=range(2, 100), metavar="N")
    add("--seconds", type=float, default=540, help="the time limit")
    add("--patience", type=float, default=40, help="seconds without progress that mean a hang")
    add("--compilers", type=int, default=max(len(os.sched_getaffinity(0)) - 2, 1))
    add("--dry-run", action="store_true", help="tiny shapes on the CPU, and no figures")
    # What makes a process a worker.
    add("--scratch", type=Path, help=argparse.SUPPRESS)
    add("--deadline", type=float, help=argparse.SUPPRESS)
    add("--compile-share", type=int, help=argparse.SUPPRESS)
    return parser.parse_args()


def start_worker(scratch: str, deadline: float, *extra: str) -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "TORCHINDUCTOR_CACHE_DIR": f"{scratch}/inductor",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    command = [sys.executable, *sys.argv, f"--scratch={scratch}", f"--deadline={deadline}", *extra]
    return subprocess.Popen(command, env=environment, stdout=sys.stderr)


def stop(worker: subprocess.Popen[bytes]) -> None:
    worker.kill()
    # One that is stuck in the driver cannot be waited for.
    with contextlib.suppress(subprocess.TimeoutExpired):
        worker.wait(2)


def compile_ahead(count: int, scratch: str, deadline: float) -> None:
    workers = [start_worker(scratch, deadline, f"--compile-share={i}") for i in range(count)]
    while time.time() < deadline and any(worker.poll() is None for worker in workers):
        time.sleep(POLL_SECONDS)
    for worker in workers:
        worker.kill()
    for worker in workers:
        stop(worker)


def watch(worker: subprocess.Popen[bytes], journal: Journal, patience: float, end: float) -> str:
    """Says what went wrong with the worker, if anything. Its first imports may take any time."""
    size, changed = journal.path.stat().st_size, end
    while worker.poll() is None and time.time() < min(end, changed + patience):
        time.sleep(POLL_SECONDS)
        if size != (size := journal.path.stat().st_size):
            changed = time.time()
    status = worker.poll()
    stop(worker)
    if status is None:
        return "hung" if time.time() < end else ""
    return f"crashed with status {status}; see the log" if status else ""


def blame(journal: Journal, known: int, mishap: str) -> bool:
    """Notes who ran last, so that the next worker gets further. Returns whether it can."""
    new = journal.entries()[known:]
    last = new[-1] if new else Entry()
    if not last.using:
        journal.add(Entry(notes={"the worker": mishap}))
        return last.done
    # A case goes on without a peer, but not without poolkit or its reference.
    gives_up = last.using not in PEERS or any(
        entry.case == last.case and last.using in entry.notes for entry in journal.entries()
    )
    journal.add(Entry(last.case, notes={last.using: mishap}, done=gives_up))
    return True


def supervise(arguments: argparse.Namespace, journal: Journal) -> int:
    end = time.time() + arguments.seconds
    cases = {
        case_name(name, last): problem
        for name, problem, last in workloads.read(arguments.workloads, arguments.only)
    }
    if not cases:
        sys.exit(f"no case matches {arguments.only!r}")
    if importlib.util.find_spec("torch") is None:
        sys.exit("the benchmark needs PyTorch, which holds the data and checks the results")
    try:
        if not arguments.dry_run:
            Library(arguments.library).check_cuda()
    except (OSError, PoolkitError) as error:
        sys.exit(str(error))
    arguments.output.mkdir(parents=True, exist_ok=True)
    journal.path.write_text("")

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        layers = sum(not workloads.has_boxes(problem) for problem in cases.values())
        if PEERS[COMPILED] in arguments.peers:
            limit = time.time() + COMPILING_SHARE * arguments.seconds
            compile_ahead(min(arguments.compilers, layers), scratch, limit)
        while time.time() < end and len(journal.finished()) < len(cases):
            known = len(journal.entries())
            mishap = watch(start_worker(scratch, end), journal, arguments.patience, end)
            if not mishap or not blame(journal, known, mishap):
                break

    entries = [entry for entry in journal.entries() if not entry.using]
    # The journal stays as the record of every sample.
    journal.path.write_text("")
    for entry in entries:
        journal.add(entry)
    text = report.render(entries, len(cases), arguments.dry_run)
    (arguments.output / "benchmark.md").write_text(text, encoding="utf-8")
    sys.stdout.buffer.write(text.encode())
    return 0 if sum(POOLKIT in entry.samples for entry in entries) == len(cases) else 1


def main() -> None:
    arguments = parse_arguments()
    if arguments.scratch is None:
        sys.exit(supervise(arguments, Journal(arguments.output / "benchmark.jsonl")))
    # Only a worker pays for importing PyTorch.
    worker = importlib.import_module("gpu.worker")
    compiled = Journal(arguments.scratch / "compiled.jsonl")
    if arguments.compile_share is None:
        worker.time_cases(arguments, Journal(arguments.output / "benchmark.jsonl"), compiled)
    else:
        worker.compile_cases(arguments, compiled)
    # All is written, and the frameworks take seconds to shut down.
    os._exit(0)


if __name__ == "__main__":
    main()
