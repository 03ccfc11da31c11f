"""Checks the contenders' results on a case, and times them in turns."""

import ctypes
import math
import os
import statistics
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cases import BUILD, ArrayCase, Case, Route
from graph_cases import GraphCase
from tables import Samples, Table

SAMPLE_SECONDS = 0.02
# A route whose calls are this long gets only so many rounds.
LONG_SECONDS, FEW_ROUNDS = 0.2, 3
# A route drops out once even its quickest call is so many times slower than a rival's median: after
# the first round, and after `FEW_ROUNDS`.
FAR_BEHIND, BEHIND = 5, 1.5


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


@dataclass
class Entry:
    """A contender's route in the contest for one case."""

    contender: str
    route: Route
    check_seconds: float = math.inf
    """A second reading, so that one disturbed sample cannot put a route out."""
    samples: list[float] = field(default_factory=list)

    def median(self) -> float:
        return statistics.median(self.samples)

    def needs_more(self, best: float) -> bool:
        """`best` is the time that it must beat to have a part in a ratio."""
        quickest = min(self.check_seconds, *self.samples)
        if len(self.samples) < FEW_ROUNDS:
            return quickest <= FAR_BEHIND * best
        return quickest <= BEHIND * best and quickest < LONG_SECONDS


def check(case: ArrayCase | GraphCase, entries: list[Entry]) -> None:
    """Holds each route's result against the first one's."""
    expected = np.array(entries[0].route.result(), case.compared_as)
    for entry in entries:
        case.spoil_result()
        start = time.perf_counter()
        result = entry.route.result()
        entry.check_seconds = (time.perf_counter() - start) / entry.route.share
        if not case.agrees(np.asarray(result, case.compared_as), expected):
            raise SystemExit(f"{entry.contender} and poolkit disagree on: {case.problem}")


def race(entries: list[Entry], rivalries: Sequence[Collection[str]], rounds: int) -> Samples:
    """The samples of each contender's best route.

    A rivalry is a set of contenders of which only the fastest counts.
    """

    def time_to_beat(contender: str) -> float:
        groups = [group for group in rivalries if contender in group] or [{contender}]
        return max(
            min(entry.median() for entry in entries if entry.contender in group) for group in groups
        )

    running = entries
    for _ in range(rounds):
        for entry in running:
            entry.samples.append(sample(entry.route.run) / entry.route.share)
        running = [entry for entry in entries if entry.needs_more(time_to_beat(entry.contender))]
    slowest_first = sorted(entries, key=Entry.median, reverse=True)
    return {entry.contender: entry.samples for entry in slowest_first}


def measure(
    case: ArrayCase | GraphCase, table: Table, peers: dict[str, Any], rounds: int
) -> Samples:
    entries = [Entry("poolkit", route) for route in case.poolkit_routes()]
    entries += [Entry(name, route) for name, peer in peers.items() for route in peer.routes(case)]
    check(case, entries)
    if table.stream and isinstance(case, Case):
        entries.append(Entry("stream", stream_route(case)))
    return race(entries, [r.fastest_of for r in table.ratios if r.covers(case.name)], rounds)
