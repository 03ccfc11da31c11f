"""The processes that touch the GPU: one that checks and times cases, and those that compile."""

import gc
import importlib
import statistics
import sys
import time
import traceback
from argparse import Namespace
from collections import Counter
from typing import Any

import torch

import workloads
from gpu import inductor
from gpu.abi import Library
from gpu.cases import Case, scaled
from gpu.contest import Contest, first_line
from gpu.journal import COMPILED, PEERS, Entry, Journal, case_name


def _cases(arguments: Namespace, library: Library) -> dict[str, Case]:
    device = "cpu" if arguments.dry_run else "cuda"
    return {
        case_name(name, last): Case(
            library, scaled(library, problem, arguments.dry_run), last, device
        )
        for name, problem, last in workloads.read(arguments.workloads, arguments.only)
    }


def _load_peers(wanted: list[str], journal: Journal) -> dict[str, Any]:
    peers = {}
    for name in wanted:
        journal.add(Entry(using=name))
        try:
            peers[name] = importlib.import_module(f"gpu.{PEERS[name]}")
        except Exception as error:
            journal.add(Entry(notes={name: first_line(error)}))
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
    for position, name in enumerate(waiting):
        start = time.time()
        needed = 1.2 * statistics.median(durations or [0]) * (len(waiting) - position)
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
        contest = Contest(name, case, journal, notes)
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
            notes[COMPILED] = first_line(error)
        compiled.add(Entry(name, notes=notes, done=True))
        torch.cuda.empty_cache()
