"""Checks and times each contender on each layer. report.py makes tables of what this records."""

import importlib
import math
from pathlib import Path
from typing import Any

import pytest
import torch

import workloads
from gpu import pytorch
from gpu.cases import Case, Route, scaled
from gpu.report import PEERS

CASES = {
    f"{name}-{'last' if last else 'first'}": (problem, last)
    for path in (Path(__file__).with_name("mixed_precision.txt"), workloads.DEFAULT_PATH)
    for name, problem, last in workloads.read(path, "")
}
ROUNDS = 5
SAMPLE_SECONDS = 0.005
# About as long as a sample, in cycles of a GPU's clock.
HEAD_START = 10**7


def sample(route: Route, calls: int) -> float:
    """Seconds per call on the device."""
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


def samples(route: Route) -> list[float]:
    sample(route, 2)  # This fills the allocator's cache.
    calls = math.ceil(SAMPLE_SECONDS / sample(route, 1))
    return [sample(route, calls) for _ in range(ROUNDS)]


def measure(contender: str, name: str, device: str, record: Any) -> None:
    problem, channels_last = CASES[name]
    case = Case(scaled(problem, tiny=device == "cpu"), channels_last, device)
    if not (routes := importlib.import_module(f"gpu.{contender}").routes(case)):
        pytest.skip("it has no such op")
    expected = None if contender == "copy" else pytorch.reference(case)
    timings, errors = [], []
    for route in routes:
        try:
            if expected is not None:
                case.check(route, expected)
            seconds = samples(route) if device == "cuda" else [math.nan] * ROUNDS
            timings.append({"variant": route.variant, "bytes": route.traffic, "seconds": seconds})
        except Exception as error:
            errors.append(error)
    record("timings", timings)
    record("problem", case.problem)
    record("copy_bound", not case.has_boxes and max(case.window, default=4) <= 3)
    # A peer may decline some of its routes.
    if errors and not (contender in PEERS and timings):
        raise errors[0]


@pytest.mark.parametrize("contender", ["ours", "copy"])
@pytest.mark.parametrize("name", CASES)
def test_poolkit(name: str, contender: str, device: str, record_property: Any) -> None:
    measure(contender, name, device, record_property)


@pytest.mark.parametrize("contender", PEERS)
@pytest.mark.parametrize("name", CASES)
def test_peer(name: str, contender: str, device: str, record_property: Any) -> None:
    measure(contender, name, device, record_property)
