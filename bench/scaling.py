"""Times poolkit against itself: wide windows, indices, large batches, threads and a tiny call.

docs/performance.md describes the method.
"""

import argparse
import itertools
import os
import re
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import machine
import poolkit
import timing
import workloads
from cases import Case, buffer
from layer_cases import LayerCase

Run = Callable[[], object]
Ratios = Iterator[tuple[str, float]]

TABLES = ("wide", "scaling")
WINDOW_SHAPES = ("1,64,128,128", "8,1,352,352", "4,24,200,200")
NARROW, WIDE, MAX_SLOWDOWN = 11, (101, 501), 2
WIDE_SHAPES = {"HW": "1500,2000", "HWC": "1080,1920,3", "W": "2000000"}
INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")]
DTYPES = ("float16", "bfloat16", "float32", "float64", *INTEGERS)
# What a case must read and write to be beyond any cache.
UNCACHED_BYTES = 64 << 20


def label(case: LayerCase) -> str:
    return f"{case.name} {case.layout}"


def run_of(case: LayerCase) -> Run:
    return case.plain_route().run


def quotient(first: Run, second: Run, rounds: int) -> float:
    times = timing.medians([first, second], rounds)
    return times[0] / times[1]


def wide_windows(rounds: int) -> Ratios:
    for op in ("max_pool", "avg_pool"):
        for shape in WINDOW_SHAPES:
            problem = f"{op} shape={shape} layout=NCHW strides=1"
            for channels_last in (False, True):
                wide, narrow = (
                    LayerCase(
                        f"{op} {shape}", f"{problem} window={w} padding={w // 2}", channels_last
                    )
                    for w in (31, 5)
                )
                yield label(wide), quotient(run_of(wide), run_of(narrow), rounds)


def indices(rounds: int) -> Ratios:
    for case in (LayerCase(*layer) for layer in workloads.float32_layers()):
        if case.op == "max_pool":
            plan = poolkit.plan_from_string(f"{case.problem} return_indices=true")
            out = case.out, buffer(case.out.shape, np.int64)
            yield label(case), quotient(partial(plan, case.x, out=out), run_of(case), rounds)


def batches(rounds: int) -> Ratios:
    for name, problem, channels_last in workloads.float32_layers():
        if name in ("resnet-stem-b1", "inception-avg", "vgg-block2-grad", "edsr-x2"):
            one = LayerCase(name, problem, channels_last)
            times = -(-UNCACHED_BYTES // (one.x.nbytes + one.out.nbytes))
            op, options = workloads.split(problem, False)
            batch, rest = options["shape"].split(",", 1)
            large, small = (
                LayerCase(name, workloads.join(op, options | {"shape": shape}), channels_last)
                for shape in (f"{int(batch) * times * more},{rest}" for more in (10, 1))
            )
            yield label(one), quotient(run_of(large), run_of(small), rounds)


def tiny_call(rounds: int) -> Ratios:
    import torch  # noqa: PLC0415  Only after the process has been pinned.

    x = np.zeros((1, 4, 4, 1), np.float32)
    theirs = partial(torch.nn.functional.max_pool2d, torch.from_numpy(x).movedim(-1, 1), 2)
    yield "max_pool", quotient(partial(poolkit.max_pool, x, 2, layout="NHWC"), theirs, rounds)


def two_threads(rounds: int) -> Ratios:
    """The gain, over 1.7 or over the streaming pass's gain if that is less."""

    def on(threads: int, run: Run) -> None:
        poolkit.set_num_threads(threads)
        run()

    for case in (LayerCase(*layer) for layer in workloads.float32_layers()):
        runs = run_of(case), timing.stream_route(case).run
        times = timing.medians(
            [partial(on, count, run) for run in runs for count in (1, 2)], rounds
        )
        if times[0] > 1e-3:
            yield label(case), times[0] / times[1] / min(times[2] / times[3], 1.7)


def slowdowns(op: str, dtype: str, layout: str, rounds: int) -> list[float]:
    """The time of each wide window over that of the narrow one, on the same arrays."""
    problem = f"{op} shape={WIDE_SHAPES[layout]} dtype={dtype} layout={layout} strides=1"
    cases = [Case("", f"{problem} window={w} padding={w // 2}", False) for w in (NARROW, *WIDE)]
    runs = [partial(case.plan, cases[0].x, out=cases[0].out) for case in cases]
    narrow, *wide = timing.medians(runs, rounds)
    return [time / narrow for time in wide]


def print_wide_table(rows: list[tuple[str, str]], rounds: int) -> None:
    """A row is an op and a dtype."""
    columns = [f"{layout}, {window}" for layout in WIDE_SHAPES for window in WIDE]
    print(f"\n### Time of wide windows ÷ one of {NARROW}, on {machine.cores()}\n")
    print(f"| Op | dtype | {' | '.join(columns)} |\n|---|---|{'--:|' * len(columns)}")
    found = []
    for op, dtype in rows:
        row = [r for layout in WIDE_SHAPES for r in slowdowns(op, dtype, layout, rounds)]
        print(f"| `{op}` | {dtype} | {' | '.join(f'{ratio:.2f}' for ratio in row)} |", flush=True)
        found += row
    print(
        f"\nThe geometric mean is {statistics.geometric_mean(found):.2f}, the median "
        f"{statistics.median(found):.2f} and the worst {max(found):.2f}. "
        f"{sum(ratio > MAX_SLOWDOWN for ratio in found)} of {len(found)} are above {MAX_SLOWDOWN}."
    )


def print_row(measure: str, found: Ratios, target: float, is_ceiling: bool = True) -> None:
    ratios = dict(found)
    worst = (max if is_ceiling else min)(ratios, key=ratios.__getitem__)
    met = sum(ratio <= target if is_ceiling else ratio >= target for ratio in ratios.values())
    print(
        f"| {measure} | {'≤' if is_ceiling else '≥'} {target} | {met} of {len(ratios)} "
        f"| {statistics.geometric_mean(ratios.values()):.2f} | {ratios[worst]:.2f}, {worst} |",
        flush=True,
    )


def print_scaling_table(processors: set[int], rounds: int) -> None:
    """On one thread, and on two of `processors` for the gain."""
    os.sched_setaffinity(0, processors)
    machine.prepare_process()
    print("\n### Scaling\n")
    print("| Ratio | Target | Cases that meet it | Geometric mean | Worst |\n|---|---|---|--:|---|")
    print_row("Time of a 31 × 31 window ÷ a 5 × 5 one", wide_windows(rounds), 2)  # noqa: RUF001
    print_row("Time with indices ÷ without", indices(rounds), 2.5)
    print_row("Time of ten batches ÷ one", batches(rounds), 11)
    print_row("Time of a tiny call ÷ PyTorch's", tiny_call(rounds), 1)
    if len(processors) > 1:
        os.sched_setaffinity(0, processors)
        machine.prepare_process(2)
        print_row("Gain of two threads ÷ its target", two_threads(rounds), 1, is_ceiling=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=TABLES, default=TABLES)
    add("--only", default="", metavar="PATTERN", help="rows of `wide`, such as 'max_pool uint8'")
    add("--threads", type=int, default=1, choices=range(1, 257), metavar="N", help="for `wide`")
    add("--rounds", type=int, default=5, choices=range(2, 100), metavar="N")
    arguments = parser.parse_args()
    rows = itertools.product(("max_pool", "avg_pool"), DTYPES)
    selected = [row for row in rows if re.search(arguments.only, " ".join(row))]
    if not selected:
        parser.error(f"no row matches {arguments.only!r}")
    processors = os.sched_getaffinity(0)
    if "wide" in arguments.tables:
        machine.prepare_process(arguments.threads)
        print_wide_table(selected, arguments.rounds)
    if "scaling" in arguments.tables:
        print_scaling_table(processors, arguments.rounds)


if __name__ == "__main__":
    main()
