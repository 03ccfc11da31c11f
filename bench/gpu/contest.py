"""Checks the contenders' results on a case, and times them in turns."""

import importlib
import math
import statistics
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from gpu import pytorch
from gpu.cases import Case, Route
from gpu.report import CONTENDERS, COPY, POOLKIT, Result

REFERENCE = "the reference"
SAMPLE_SECONDS = 0.005
# About as long as a sample, in cycles of a GPU's clock.
HEAD_START = 10**7


def _sample(case: Case, route: Route, calls: int) -> float:
    """Seconds per call on the device."""
    if case.device == "cpu":
        began = time.perf_counter()
        route.run()
        return time.perf_counter() - began
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    if route.wait is None:
        # The host queues calls meanwhile, so that Python's time is not counted.
        torch.cuda._sleep(HEAD_START)
    start.record()
    for _ in range(calls):
        returned = route.run()
    if route.wait is not None:
        route.wait(returned)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def module_of(contender: str) -> Any:
    return importlib.import_module(f"gpu.{CONTENDERS[contender]}")


class Contest:
    """One case, and the routes that have given its result.

    `notes` says why a contender has no time. `announce` is told who is about to run.
    """

    def __init__(self, case: Case, notes: dict[str, str], announce: Callable[[str], None]) -> None:
        self.case, self.notes, self.announce = case, notes, announce
        self.routes: list[tuple[str, Route, int]] = []

    @contextmanager
    def using(self, contender: str) -> Iterator[None]:
        """An exception costs only the contender. A broken CUDA context ends the process."""
        self.announce(contender)
        try:
            yield
        except Exception as error:
            traceback.print_exc(limit=-2)
            self.notes[contender] = f"{type(error).__name__}: {error}".splitlines()[0][:160]
        if self.case.device == "cuda":
            torch.cuda.synchronize()

    def admit(self, contender: str, route: Route, expected: Any) -> None:
        if expected is not None and (message := self.case.disagreement(route, expected)):
            self.notes[contender] = f"its result {message}"
            return
        _sample(self.case, route, 2)  # This fills the allocator's cache.
        calls = math.ceil(SAMPLE_SECONDS / _sample(self.case, route, 1))
        self.routes.append((contender, route, calls))

    def enter(self, contenders: list[str]) -> None:
        if REFERENCE not in self.notes:
            with self.using(REFERENCE):
                expected = pytorch.reference(self.case)
        if REFERENCE in self.notes:
            return
        for contender in (name for name in contenders if name not in self.notes):
            found: list[Route] = []
            with self.using(contender):
                found = module_of(contender).routes(self.case)
            for route in found:
                with self.using(contender):
                    self.admit(contender, route, expected)
        # Boxes read only a part of their images, so a copy is no measure for them.
        if not self.case.has_boxes:
            with self.using(COPY):
                self.admit(COPY, self.case.copy_route(), None)

    def time(self, name: str, rounds: int) -> Result:
        timed: list[tuple[str, Route, list[float]]] = [(c, r, []) for c, r, _ in self.routes]
        for _ in range(rounds):
            for (contender, route, calls), (*_, samples) in zip(self.routes, timed, strict=True):
                self.announce(contender)
                samples.append(_sample(self.case, route, calls))
        # Each contender's fastest route comes last, and so counts.
        timed.sort(key=lambda row: statistics.median(row[2]), reverse=True)
        best = {contender: samples for contender, _, samples in timed}
        rates = {who: route.traffic / statistics.median(times) for who, route, times in timed}
        case = self.case
        return Result(
            name,
            case.problem,
            samples=best | {route.variant: times for _, route, times in timed if route.variant},
            # A peer may decline some of its routes, but poolkit may not.
            notes={who: n for who, n in self.notes.items() if who == POOLKIT or who not in best},
            copy_share=rates[POOLKIT] / rates[COPY] if {POOLKIT, COPY} <= set(rates) else None,
            copy_bound=not case.has_boxes and max(case.window, default=4) <= 3,
        )
