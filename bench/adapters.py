"""Times whole programs in each framework, with poolkit enabled and as the framework comes.

The programs are in `adapted`, and docs/performance.md describes the method.
"""

import argparse
import importlib
import multiprocessing
import re
import statistics
from typing import Any, NamedTuple

import numpy as np

import machine
import poolkit
import timing
from cases import Array, Route

FRAMEWORKS = {"PyTorch": "pytorch", "JAX": "xla", "TensorFlow": "tensorflow"}
LOWEST_TARGET = 0.9
# Of the largest magnitude in a result.
TOLERANCE = 1e-3
# Stock is timed only once if it takes so long, and the enabled framework is so many times as fast.
LONG_SECONDS, FAR_AHEAD = 1.0, 5


class Contender:
    """One framework, stock or enabled, in a process of its own. TensorFlow cannot be both."""

    def __init__(self, module: str, enabled: bool) -> None:
        self.framework = importlib.import_module(f"adapted.{module}")
        if enabled:
            self.framework.enable()
        self.route: Route | None = None

    def describe(self) -> tuple[str, tuple[str, ...], dict[str, dict[str, float]]]:
        """The version, the modes, and each program's targets."""
        targets = {name: dict(program.targets) for name, program in self.framework.PROGRAMS.items()}
        return self.framework.version(), self.framework.MODES, targets

    def start(self, program: str, mode: str) -> tuple[list[Array], bool] | None:
        """The program's results, and whether poolkit had a part in them."""
        self.route = self.framework.PROGRAMS[program].start(mode)
        if self.route is None:
            return None
        before = poolkit.stats()
        result = self.route.result()
        results = result if isinstance(result, (list, tuple)) else [result]
        return [np.asarray(array, np.float32) for array in results], poolkit.stats() != before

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


class Outcome(NamedTuple):
    stock_seconds: float
    ratio: float
    """How many times as fast the enabled framework is."""
    reached_poolkit: bool

    def cells(self) -> str:
        ratio = f"{self.ratio:.2f}{'' if self.reached_poolkit else ' †'}"
        return f"{float(f'{1e3 * self.stock_seconds:.3g}'):,g} | {ratio}"


def agrees(result: Array, expected: Array) -> bool:
    bound = TOLERANCE * np.abs(expected).max()
    return result.shape == expected.shape and bool(np.abs(result - expected).max() <= bound)


def contest(
    stock: Process, enabled: Process, program: str, mode: str, rounds: int
) -> Outcome | None:
    """None if the program has no such mode."""
    if (started := stock.call("start", program, mode)) is None:
        return None
    results, reached_poolkit = enabled.call("start", program, mode)
    if not all(agrees(*pair) for pair in zip(results, started[0], strict=True)):
        raise SystemExit(f"stock and enabled disagree on: {program} ({mode})")
    pairs: list[tuple[float, float]] = []
    for _ in range(rounds):
        is_settled = pairs and pairs[0][0] > LONG_SECONDS and pairs[0][0] > FAR_AHEAD * pairs[0][1]
        pairs.append((pairs[0][0] if is_settled else stock.call("sample"), enabled.call("sample")))
    # The two samples of a round meet the same disturbances.
    ratio = statistics.median(before / after for before, after in pairs)
    return Outcome(statistics.median(before for before, _ in pairs), ratio, reached_poolkit)


def report(name: str, module: str, arguments: argparse.Namespace) -> None:
    stock, enabled = (Process(module, flag) for flag in (False, True))
    version, modes, programs = stock.call("describe")
    modes = [mode for mode in modes if re.search(arguments.modes, mode, re.IGNORECASE)]
    print(f"\n### {name} {version}\n")
    print(f"| Program |{''.join(f' {mode}: stock, ms | Ratio |' for mode in modes)}")
    print(f"|---|{'--:|--:|' * len(modes)}")
    misses = []
    for program, targets in programs.items():
        if not re.search(arguments.only, program, re.IGNORECASE):
            continue
        cells = [program]
        for mode in modes:
            outcome = contest(stock, enabled, program, mode, arguments.rounds)
            cells.append(outcome.cells() if outcome else "|")
            if outcome and outcome.ratio < (target := targets.get(mode, LOWEST_TARGET)):
                misses.append(f"- {program} ({mode}): {outcome.ratio:.2f}, for {target:g}")
        print(f"| {' | '.join(cells)} |", flush=True)
    print("\n".join(["\nBelow the target:\n", *misses]) if misses else "\nEvery target is met.")
    stock.close()
    enabled.close()


def main(frameworks: dict[str, str], description: str | None, rounds: int) -> None:
    """`frameworks` has each table's title, and its module in `adapted`."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--frameworks", nargs="+", choices=frameworks.values(), default=frameworks.values())
    add("--only", default="", metavar="PATTERN", help="programs whose name matches")
    add("--modes", default="", metavar="PATTERN", help="modes whose name matches")
    add("--rounds", type=int, default=rounds, choices=range(2, 100), metavar="N")
    arguments = parser.parse_args()
    print(f"One core of {machine.processor_name()}.")
    print(f"Stock's time over the enabled framework's, the median of {arguments.rounds} rounds.")
    print("† marks a program that poolkit leaves wholly to the framework.")
    for name, module in frameworks.items():
        if module in arguments.frameworks:
            report(name, module, arguments)


if __name__ == "__main__":
    main(FRAMEWORKS, __doc__, rounds=7)
