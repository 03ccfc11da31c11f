"""Times poolkit, its peers and a streaming pass on one thread, and prints a Markdown table.

docs/performance.md describes the method.
"""

import argparse
import ctypes
import importlib
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import cases
import poolkit
from cases import Case, Route

PEERS = {"oneDNN": "onednn", "PyTorch": "pytorch", "ONNX Runtime": "onnx_runtime", "JAX": "xla"}
SAMPLE_SECONDS = 0.02


def prepare_process() -> None:
    """One processor, and an allocator that keeps freed memory, so that no peer pays page faults."""
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    poolkit.set_num_threads(1)
    m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8
    mallopt = ctypes.CDLL(None).mallopt
    for option, value in ((m_trim_threshold, 2**31 - 1), (m_mmap_max, 0), (m_arena_max, 1)):
        mallopt(option, value)


def poolkit_routes(case: Case) -> list[Route]:
    plan = case.plan
    if case.op == "max_pool_grad":
        # As for the peers, the forward op has saved its indices.
        saved = (cases.buffer(case.dy.shape), cases.buffer(case.dy.shape, np.int64))
        forward = case.problem.replace("max_pool_grad", "max_pool") + " return_indices=true"
        poolkit.plan_from_string(forward)(case.x, out=saved)
        return [
            case.route(lambda: plan(case.x, case.dy, out=case.out)),
            case.route(lambda: plan(case.x, case.dy, indices=saved[1], out=case.out)),
        ]
    source = case.dy if case.backward else case.x
    return [case.route(lambda: plan(source, out=case.out))]


def stream_route(case: Case) -> Route:
    stream_pass = ctypes.CDLL(str(cases.BUILD / "libbench_stream.so")).stream_pass
    arguments = [
        argument
        for array in (case.dy if case.backward else case.x, case.out)
        for argument in (ctypes.c_void_p(array.ctypes.data), ctypes.c_int64(array.nbytes))
    ]
    return case.route(lambda: stream_pass(*arguments))


def sample(run: Callable[[], object]) -> float:
    """Seconds per call, after one call to warm the cache unless a call is long anyway."""
    start = time.perf_counter()
    run()
    if (first := time.perf_counter() - start) > 2 * SAMPLE_SECONDS:
        return first
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SAMPLE_SECONDS:
        run()
        calls += 1
    return elapsed / calls


def measure(case: Case, peers: dict[str, Any], rounds: int) -> dict[str, list[float]]:
    """The samples of each contender's best route. Every route's result is checked first."""
    routes = {"poolkit": poolkit_routes(case)} | {
        name: peer.routes(case) for name, peer in peers.items()
    }
    expected = np.array(routes["poolkit"][0].run())
    for name, candidates in routes.items():
        for route in candidates:
            case.out.fill(np.nan)
            route.run()
            if not np.allclose(route.result(), expected, rtol=1e-4, atol=0):
                raise SystemExit(f"{name} and poolkit disagree on: {case.problem}")
    routes["stream"] = [stream_route(case)]

    timed: list[tuple[str, Route, list[float]]] = [
        (name, route, []) for name, candidates in routes.items() for route in candidates
    ]
    for _ in range(rounds):
        for _, route, samples in timed:
            samples.append(sample(route.run))
    timed.sort(key=lambda entry: statistics.median(entry[2]), reverse=True)
    return {name: samples for name, _, samples in timed}


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.0f}" if seconds >= 0.0995 else f"{1e3 * seconds:#.3g}"


def processor_name() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else "an unknown processor"


def report(selected: list[Case], peers: dict[str, Any], rounds: int) -> None:
    versions = ", ".join(f"{name} {peer.version()}" for name, peer in peers.items())
    print(f"poolkit {poolkit.__version__} on one core of {processor_name()}; {versions}.")
    print(f"Milliseconds, the median of {rounds} alternating rounds.\n")
    columns = ["poolkit", "stream", *peers]
    print(f"| Case | Layout | {' | '.join(columns)} | Best peer ÷ poolkit | poolkit ÷ stream |")
    print("|---|---|" + "--:|" * (len(columns) + 2))
    leads, lags, spreads = [], [], []
    while selected:
        case = selected.pop(0)  # So that its arrays are freed.
        samples = measure(case, peers, rounds)
        times = {name: statistics.median(values) for name, values in samples.items()}
        low, _, high = statistics.quantiles(samples["poolkit"])
        spreads.append((high - low) / times["poolkit"])
        leads.append(
            min((times[name] for name in peers if name in times), default=np.nan) / times["poolkit"]
        )
        lags.append(times["poolkit"] / times["stream"])
        cells = " | ".join(milliseconds(times[name]) if name in times else "" for name in columns)
        print(
            f"| {case.name} | {case.layout} | {cells} | {leads[-1]:.2f} | {lags[-1]:.2f} |",
            flush=True,
        )
    lead, lag = np.exp(np.log([leads, lags]).mean(axis=1))
    print(f"| **Geometric mean** |{' |' * (len(columns) + 1)} **{lead:.2f}** | **{lag:.2f}** |\n")
    print(
        f"The interquartile range of poolkit's rounds is {statistics.median(spreads):.0%} of the "
        f"median in the typical case, and {max(spreads):.0%} in the worst."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("workloads.txt"))
    parser.add_argument("--only", default="", metavar="PATTERN", help="cases whose name matches")
    parser.add_argument("--peers", nargs="*", choices=PEERS.values(), default=PEERS.values())
    parser.add_argument("--rounds", type=int, default=7, choices=range(2, 100), metavar="N")
    arguments = parser.parse_args()
    selected = [
        case for case in cases.load(arguments.workloads) if re.search(arguments.only, case.name)
    ]
    if not selected:
        parser.error(f"no case matches {arguments.only!r}")
    prepare_process()  # Before the peers start their threads.
    peers = {
        name: importlib.import_module(f"peers.{module}")
        for name, module in PEERS.items()
        if module in arguments.peers
    }
    report(selected, peers, arguments.rounds)


if __name__ == "__main__":
    main()
