"""Checks the contenders' results on a case, and times them in turns."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases import BUILD, Case, Route
from graph_cases import GraphCase

SAMPLE_SECONDS = 0.02
# A route whose calls are this long gets only so many rounds.
LONG_SECONDS, FEW_ROUNDS = 0.2, 3


def stream_route(case: Case) -> Route:
    stream_pass = ctypes.CDLL(str(BUILD / "libbench_stream.so")).stream_pass
    arguments = [
        argument
        for array in (case.dy if case.backward else case.x, case.out)
        for argument in (ctypes.c_void_p(array.ctypes.data), ctypes.c_int64(array.nbytes))
    ]
    return case.route(lambda: stream_pass(*arguments))


def _wait_for_idle_threads() -> None:
    """A library's threads spin for a while after its call, on the next contender's processors."""
    pause = 0.002
    for _ in range(500):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 4:
            return


def sample(run: Callable[[], object]) -> float:
    """Seconds per call, after one call to warm the cache unless a call is long anyway."""
    if len(os.sched_getaffinity(0)) > 1:
        _wait_for_idle_threads()
    start = time.perf_counter()
    run()
    if (first := time.perf_counter() - start) > 2 * SAMPLE_SECONDS:
        return first
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SAMPLE_SECONDS:
        run()
        calls += 1
    return elapsed / calls


def medians(runs: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Seconds per call of each, in alternating rounds."""
    turns = [[sample(run) for run in runs] for _ in range(rounds)]
    return [statistics.median(samples) for samples in zip(*turns, strict=True)]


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
            if len(samples) < FEW_ROUNDS or min(samples) < LONG_SECONDS:
                samples.append(sample(route.run))
    timed.sort(key=lambda entry: statistics.median(entry[2]), reverse=True)
    return {name: samples for name, _, samples in timed}
