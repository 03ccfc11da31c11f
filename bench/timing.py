"""Checks the contenders' results on a case, and times them in turns."""

import ctypes
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import poolkit
from cases import BUILD, Case, Route
from graph_cases import GraphCase

SAMPLE_SECONDS = 0.02


def prepare_process() -> None:
    """One processor, and an allocator that keeps freed memory, so that no peer pays page faults."""
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # Or its notes land between a table's rows.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    poolkit.set_num_threads(1)
    m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8
    mallopt = ctypes.CDLL(None).mallopt
    for option, value in ((m_trim_threshold, 2**31 - 1), (m_mmap_max, 0), (m_arena_max, 1)):
        mallopt(option, value)


def processor_name() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else "an unknown processor"


def stream_route(case: Case) -> Route:
    stream_pass = ctypes.CDLL(str(BUILD / "libbench_stream.so")).stream_pass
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


def measure(
    case: Case | GraphCase, peers: dict[str, Any], stream: bool, rounds: int
) -> dict[str, list[float]]:
    """The samples of each contender's best route. Every route's result is checked first."""
    routes = {"poolkit": case.poolkit_routes()} | {
        name: peer.routes(case) for name, peer in peers.items()
    }
    expected = np.array(routes["poolkit"][0].run(), np.float32)
    for name, candidates in routes.items():
        for route in candidates:
            case.spoil_result()
            route.run()
            if not case.agrees(np.asarray(route.result(), np.float32), expected):
                raise SystemExit(f"{name} and poolkit disagree on: {case.problem}")
    if stream and isinstance(case, Case):
        routes["stream"] = [stream_route(case)]

    timed: list[tuple[str, Route, list[float]]] = [
        (name, route, []) for name, candidates in routes.items() for route in candidates
    ]
    for _ in range(rounds):
        for _, route, samples in timed:
            samples.append(sample(route.run))
    timed.sort(key=lambda entry: statistics.median(entry[2]), reverse=True)
    return {name: samples for name, _, samples in timed}
