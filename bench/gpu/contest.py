"""Checks the contenders' results on a case, and times them in turns."""

import math
import statistics
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from gpu import pytorch
from gpu.cases import Case, Route
from gpu.journal import COMPILED, COPY, POOLKIT, Entry, Journal

SAMPLE_SECONDS = 0.005


def _synchronize(case: Case) -> None:
    if case.device == "cuda":
        torch.cuda.synchronize()


def _sample(case: Case, route: Route, calls: int) -> float:
    """Seconds per call. The device is idle at the start, and the host then runs ahead of it."""
    if case.device == "cpu":
        began = time.perf_counter()
        route.wait(route.run())
        return time.perf_counter() - began
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    start.record()
    for _ in range(calls - 1):
        route.run()
    route.wait(route.run())
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0][:160]


class Contest:
    """One case, and the routes that have given its result."""

    def __init__(self, name: str, case: Case, journal: Journal, notes: dict[str, str]) -> None:
        self.name, self.case, self.journal, self.notes = name, case, journal, notes
        self.routes: list[tuple[str, Route, int]] = []
        self.compiling_seconds = 0.0

    @contextmanager
    def using(self, contender: str) -> Iterator[None]:
        """An exception costs only the contender. A broken CUDA context ends the process."""
        self.journal.add(Entry(self.name, using=contender))
        start = time.time()
        try:
            yield
        except Exception as error:
            traceback.print_exc(limit=-2)
            self.notes[contender] = first_line(error)
        _synchronize(self.case)
        if contender == COMPILED:
            self.compiling_seconds += time.time() - start

    def admit(self, contender: str, route: Route, expected: Any) -> None:
        if expected is not None and (message := self.case.disagreement(route, expected)):
            self.notes[contender] = f"its result {message}"
            return
        _sample(self.case, route, 2)  # This fills the allocator's cache.
        calls = math.ceil(SAMPLE_SECONDS / _sample(self.case, route, 1))
        self.routes.append((contender, route, calls))

    def expected(self, peers: dict[str, Any]) -> Any:
        expected = None
        with self.using("PyTorch"):
            expected = pytorch.reference(self.case)
        if expected is None and "torchvision" in peers:
            with self.using("torchvision"):
                for route in peers["torchvision"].routes(self.case):
                    expected = route.result(route.run())
        return expected

    def enter_all(self, peers: dict[str, Any]) -> None:
        expected = self.expected(peers)
        if expected is None:
            self.notes[COPY] = "no peer could check the case, so it was not timed"
            return
        finders = {POOLKIT: Case.poolkit_routes} | {name: peers[name].routes for name in peers}
        for contender, find in finders.items():
            found: list[Route] = []
            with self.using(contender):
                found = find(self.case)
            for route in found:
                with self.using(contender):
                    self.admit(contender, route, expected)
            if POOLKIT in self.notes:
                self.routes.clear()
                return
        # Boxes read only a part of their images, so a copy is no measure for them.
        if not self.case.has_boxes:
            with self.using(COPY):
                self.admit(COPY, self.case.copy_route(), None)

    def time_all(self, rounds: int) -> Entry:
        timed: list[tuple[str, Route, list[float]]] = [(c, r, []) for c, r, _ in self.routes]
        for _ in range(rounds):
            for (contender, route, calls), (*_, samples) in zip(self.routes, timed, strict=True):
                self.journal.add(Entry(self.name, using=contender))
                samples.append(_sample(self.case, route, calls))
        timed.sort(key=lambda row: statistics.median(row[2]), reverse=True)
        best = {contender: samples for contender, _, samples in timed}
        rates = {name: route.traffic / statistics.median(times) for name, route, times in timed}
        case = self.case
        return Entry(
            self.name,
            notes={name: note for name, note in self.notes.items() if name not in best},
            done=True,
            problem=case.problem,
            samples=best,
            copy_share=rates[POOLKIT] / rates[COPY] if COPY in rates else None,
            has_boxes=case.has_boxes,
            copy_bound=not case.has_boxes and max(case.window, default=4) <= 3,
        )
