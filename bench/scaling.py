"""Times poolkit against itself: wide windows, indices, large batches, threads and a tiny call.

docs/performance.md describes the method.
"""

import argparse
import os
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import machine
import poolkit
import timing
import workloads
from cases import buffer
from layer_cases import LayerCase

Run = Callable[[], object]
Ratios = Iterator[tuple[str, float]]

WINDOW_SHAPES = ("1,64,128,128", "8,1,352,352", "4,24,200,200")
# What a case must read and write to be beyond any cache.
UNCACHED_BYTES = 64 << 20


def label(case: LayerCase) -> str:
    return f"{case.name} {case.layout}"


def run_of(case: LayerCase) -> Run:
    return case.poolkit_routes()[0].run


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


def print_row(measure: str, found: Ratios, target: float, is_ceiling: bool = True) -> None:
    ratios = dict(found)
    worst = (max if is_ceiling else min)(ratios, key=ratios.__getitem__)
    met = sum(ratio <= target if is_ceiling else ratio >= target for ratio in ratios.values())
    print(
        f"| {measure} | {'≤' if is_ceiling else '≥'} {target} | {met} of {len(ratios)} "
        f"| {statistics.geometric_mean(ratios.values()):.2f} | {ratios[worst]:.2f}, {worst} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, choices=range(2, 100), metavar="N")
    rounds = parser.parse_args().rounds
    processors = os.sched_getaffinity(0)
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


if __name__ == "__main__":
    main()
