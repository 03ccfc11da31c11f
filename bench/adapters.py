"""Times each framework with poolkit enabled against the same framework as it comes.

docs/frameworks.md describes the method. Each framework has a module in `adapted` with:

    version() -> str
    enable() -> None
    layer(case: LayerCase) -> Route | None    # None if the stock framework cannot run it.
    MODELS: dict[str, Callable[[], Route]]
"""

import argparse
import importlib
import multiprocessing
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import machine
import poolkit
import timing
import workloads
from cases import Array, Route
from layer_cases import LayerCase

FRAMEWORKS = {"TensorFlow": "tensorflow", "JAX": "xla", "PyTorch": "pytorch"}
MEAN_TARGET, LOWEST_TARGET = 3, 0.9
# Of the largest magnitude in a result.
TOLERANCE = 1e-3


class Contender:
    """One framework, stock or enabled, in a process of its own. TensorFlow cannot be both."""

    def __init__(self, module: str, enabled: bool) -> None:
        self.framework = importlib.import_module(f"adapted.{module}")
        if enabled:
            self.framework.enable()
        self.route: Route | None = None

    def version(self) -> str:
        return str(self.framework.version())

    def models(self) -> list[str]:
        return list(self.framework.MODELS)

    def _start(self, route: Route | None) -> tuple[Array, bool] | None:
        """The route's result, and whether poolkit had a part in it."""
        self.route = route
        if route is None:
            return None
        before = poolkit.stats()
        return np.asarray(route.result(), np.float32), poolkit.stats() != before

    def start_layer(self, *workload: Any) -> tuple[Array, bool] | None:
        return self._start(self.framework.layer(LayerCase(*workload)))

    def start_model(self, name: str) -> tuple[Array, bool] | None:
        return self._start(self.framework.MODELS[name]())

    def sample(self) -> float:
        assert self.route is not None
        return timing.sample(self.route.run)


def _serve(connection: Any, module: str, enabled: bool) -> None:
    machine.prepare_process()
    contender = Contender(module, enabled)
    while request := connection.recv():
        connection.send(getattr(contender, request[0])(*request[1:]))


class Process:
    """Calls the methods of a `Contender`."""

    def __init__(self, module: str, enabled: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        name = f"{'enabled' if enabled else 'stock'} {module}"
        self.process = context.Process(None, _serve, name, (theirs, module, enabled), daemon=True)
        self.process.start()
        theirs.close()

    def call(self, *request: Any) -> Any:
        try:
            self.connection.send(request)
            return self.connection.recv()
        except (EOFError, ConnectionError):
            raise SystemExit(f"the {self.process.name} process ended at {request}") from None

    def close(self) -> None:
        self.connection.send(None)
        self.process.join()


def agrees(result: Array, expected: Array) -> bool:
    bound = TOLERANCE * np.abs(expected).max()
    return result.shape == expected.shape and bool(np.abs(result - expected).max() <= bound)


def contest(stock: Process, enabled: Process, rounds: int, label: str, *start: Any) -> float | None:
    """Prints a row, and returns how many times as fast the enabled framework is."""
    if (expected := stock.call(*start)) is None:
        return None
    if (found := enabled.call(*start)) is None:
        raise SystemExit(f"only stock can run: {label}")
    result, ran = found
    if not agrees(result, expected[0]):
        raise SystemExit(f"stock and enabled disagree on: {label}")
    pairs = [(stock.call("sample"), enabled.call("sample")) for _ in range(rounds)]
    before, after = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = f"{before / after:.2f}{'' if ran else ' (stock ran)'}"
    print(f"| {label} | {1e3 * before:.3g} | {1e3 * after:.3g} | {ratio} |", flush=True)
    return float(before / after)


def report_layers(run: Callable[..., float | None], pattern: str) -> None:
    print("\n| Layer | Layout | Stock | Enabled | Stock ÷ enabled |\n|---|---|--:|--:|--:|")
    ratios = []
    for name, problem, last in workloads.float32_layers(pattern):
        label = f"{name} | {workloads.split(problem, last)[1]['layout']}"
        ratios.append(run(label, "start_layer", name, problem, last))
    if timed := [ratio for ratio in ratios if ratio is not None]:
        print(
            f"\nStock can run {len(timed)} of the {len(ratios)} cases. "
            f"The geometric mean is {statistics.geometric_mean(timed):.2f} (target {MEAN_TARGET}), "
            f"and the lowest is {min(timed):.2f} (target {LOWEST_TARGET})."
        )


def report(name: str, arguments: argparse.Namespace) -> None:
    stock, enabled = (Process(FRAMEWORKS[name], flag) for flag in (False, True))
    print(f"\n## {name} {stock.call('version')}, with and without poolkit")
    run = partial(contest, stock, enabled, arguments.rounds)
    if arguments.only != "models":
        report_layers(run, arguments.only)
    if arguments.only in ("", "models"):
        print("\n| Model | Stock | Enabled | Stock ÷ enabled |\n|---|--:|--:|--:|")
        for model in stock.call("models"):
            run(model, "start_model", model)
    stock.close()
    enabled.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--frameworks", nargs="+", choices=FRAMEWORKS.values(), default=FRAMEWORKS.values())
    add("--only", default="", metavar="PATTERN", help="layers whose name matches, or `models`")
    add("--rounds", type=int, default=7, choices=range(2, 100), metavar="N")
    arguments = parser.parse_args()
    print(f"One core of {machine.processor_name()}.")
    print(f"Milliseconds, the median of {arguments.rounds} alternating rounds.")
    for name, module in FRAMEWORKS.items():
        if module in arguments.frameworks:
            report(name, arguments)


if __name__ == "__main__":
    main()
