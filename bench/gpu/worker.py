"""The processes that touch the GPU: one that checks and times cases, and those that compile."""

import gc
import importlib
import math
import statistics
import sys
import time
import traceback
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

import workloads
from gpu import inductor, pytorch
from gpu.abi import Library
from gpu.cases import Case, Route, scaled
from gpu.journal import COMPILED, COPY, PEERS, POOLKIT, Entry, Journal, case_name

SAMPLE_SECONDS = 0.005


def _cases(arguments: Namespace, library: Library) -> dict[str, Case]:
    device = "cpu" if arguments.dry_run else "cuda"
    return {
        case_name(name, last): Case(
            library, scaled(library, problem, arguments.dry_run), last, device
        )
        for name, problem, last in workloads.read(arguments.workloads, arguments.only)
    }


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


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0][:160]


class _Contest:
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
            self.notes[contender] = _first_line(error)
        _synchronize(self.case)
        if contender == COMPILED:
            self.compiling_seconds += time.time() - start

    def admit(self, contender: str, route: Route, expected: Any) -> None:
        if expected is not None and (complaint := self.case.disagreement(route, expected)):
            self.notes[contender] = f"its result {complaint}"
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


def _load_peers(wanted: list[str], journal: Journal) -> dict[str, Any]:
    peers = {}
    for name in wanted:
        journal.add(Entry(using=name))
        try:
            peers[name] = importlib.import_module(f"gpu.{PEERS[name]}")
        except Exception as error:
            journal.add(Entry(notes={name: _first_line(error)}))
    return peers


def _crashes(journal: Journal) -> list[tuple[str, str]]:
    """The case and contender of each crash or hang that the supervisor has noted."""
    return [
        (entry.case, name) for entry in journal.entries() if not entry.done for name in entry.notes
    ]


def time_cases(arguments: Namespace, journal: Journal, compiled: Journal) -> None:
    """Goes on from where the journal ends, without peers that crashed twice or on loading."""
    library = Library(arguments.library)
    crashes = _crashes(journal)
    counts = Counter(name for _, name in crashes)
    wanted = [name for name in PEERS if PEERS[name] in arguments.peers]
    loaded = _load_peers([name for name in wanted if ("", name) not in crashes], journal)
    versions = ", ".join(f"{name} {peer.version()}" for name, peer in loaded.items())
    device = "the CPU" if arguments.dry_run else torch.cuda.get_device_name()
    journal.add(Entry(machine=f"poolkit {library.version} on {device}; {versions}."))

    cases, ready = _cases(arguments, library), compiled.finished()
    waiting = [name for name in cases if name not in journal.finished()]
    # Collections would otherwise walk all of the frameworks' objects.
    gc.freeze()
    # What each case took apart from `torch.compile`, which gives way when time is short.
    durations: list[float] = []
    for place, name in enumerate(waiting):
        start = time.time()
        needed = 1.2 * statistics.median(durations or [0]) * (len(waiting) - place)
        case = cases.pop(name)  # So that its tensors are freed.
        print(name, case.problem, file=sys.stderr, flush=True)
        notes = {
            peer: "left out after it crashed or hung"
            for peer in loaded
            if (name, peer) in crashes or counts[peer] > 1
        }
        if COMPILED in loaded and not case.has_boxes:
            if name not in ready:
                notes[COMPILED] = "not compiled within its share of the time"
            elif ready[name].notes:
                notes |= ready[name].notes
            elif arguments.deadline - start < needed:
                notes[COMPILED] = "left out for lack of time"
        contest = _Contest(name, case, journal, notes)
        contest.enter_all({peer: loaded[peer] for peer in loaded if peer not in notes})
        journal.add(contest.time_all(arguments.rounds))
        start += contest.compiling_seconds
        del contest, case
        gc.collect()
        torch.cuda.empty_cache()
        durations.append(time.time() - start)


def compile_cases(arguments: Namespace, compiled: Journal) -> None:
    """Fills `torch.compile`'s cache on disk with one share of the cases."""
    cases = _cases(arguments, Library(arguments.library))
    names = [name for name in cases if not cases[name].has_boxes]
    for name in names[arguments.compile_share :: arguments.compilers]:
        notes = {}
        try:
            for route in inductor.routes(cases.pop(name)):
                route.run()
        except Exception as error:
            traceback.print_exc(limit=-2)
            notes[COMPILED] = _first_line(error)
        compiled.add(Entry(name, notes=notes, done=True))
        torch.cuda.empty_cache()
