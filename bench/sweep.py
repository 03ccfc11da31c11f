"""Looks for cliffs: times seeded random problems against a streaming pass, and lists the worst.

docs/performance.md describes the method.
"""

import argparse
import math
import random
import re
import statistics
from collections import defaultdict

import machine
import poolkit
import timing
from layer_cases import LayerCase

CHANNELS = (1, 2, 3, 4, 8, 16, 20, 24, 32, 48, 64, 100, 128, 256, 512, 1024, 2048)
WINDOWS = (2, 2, 2, 3, 3, 3, 3, 4, 5, 5, 7, 9, 13, 17, 25, 31)
FLOATS = ("float32",) * 5 + ("float16", "bfloat16", "float64")
INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
DTYPES = {
    "max_pool": FLOATS + INTEGERS,
    "avg_pool": FLOATS + INTEGERS[:2],
    "max_pool_grad": FLOATS,
    "avg_pool_grad": FLOATS,
    "adaptive_avg_pool": FLOATS,
    "depth_to_space": FLOATS + INTEGERS,
    "space_to_depth": FLOATS + INTEGERS,
}
OPS = ("max_pool", "max_pool", "avg_pool", *DTYPES)
ELEMENTS = 1 << 21
# A problem that is this many times slower than the streaming pass is a cliff.
CLIFF = 25


def _window(rng: random.Random, rank: int) -> tuple[str, int]:
    """The options, and the least extent that they need."""
    window = rng.choice([w for w in WINDOWS if rank < 3 or w <= 7])
    dilation = rng.choice((1,) * 8 + (2, 3)) if window <= 7 else 1
    strides, span = rng.randint(1, min(window, 4)), (window - 1) * dilation + 1
    padding = rng.choice((0, span // 2))
    return f"window={window} strides={strides} padding={padding} dilation={dilation}", span


def random_problem(rng: random.Random) -> str:
    """Channels-first, of about `ELEMENTS` elements."""
    op, channels, rank = rng.choice(OPS), rng.choice(CHANNELS), rng.choice((1, 2, 2, 2, 2, 3))
    block, least = 1, 1
    if "pool" not in op:
        block = rng.randint(2, 8 if rank < 3 else 4)
        channels = max(channels // block**rank, rng.randint(1, 3))
        options = f"block={block} mode={rng.choice(('DCR', 'CRD'))}"
    elif op.startswith("adaptive"):
        least = rng.choice((1, 1, 2, 3, 6, 7))
        options = f"output_size={least}"
    else:
        options, least = _window(rng, rank)
    side = (ELEMENTS / channels / rng.choice((1, 1, 4, 16))) ** (1 / rank) / block
    extents = [max(round(side * rng.uniform(0.8, 1.25)), least) for _ in range(rank)]
    if op == "depth_to_space":
        channels *= block**rank
    else:
        extents = [extent * block for extent in extents]
    shape = [max(ELEMENTS // (channels * math.prod(extents)), 1), channels, *extents]
    tensor = f"shape={','.join(map(str, shape))} dtype={rng.choice(DTYPES[op])}"
    return f"{op} {tensor} layout=NC{'DHW'[-rank:]} {options}"


def lag(case: LayerCase, rounds: int) -> float:
    """The time of the plain route, over that of a pass over the larger tensor and the smaller."""
    runs = [case.plain_route().run, timing.stream_route(case).run]
    times = timing.medians(runs, rounds)
    return times[0] / times[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--count", type=int, default=400, choices=range(1, 100_000), metavar="N")
    add("--only", default="", metavar="PATTERN", help="problems that match")
    add("--worst", type=int, default=5, metavar="N", help="how many problems to list")
    add("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    add("--threads", type=int, default=1, choices=range(1, 257), metavar="N")
    arguments = parser.parse_args()
    machine.prepare_process(arguments.threads)
    rng = random.Random(arguments.seed)
    lags: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for _ in range(arguments.count):
        case = LayerCase("", random_problem(rng), rng.random() < 0.5)
        if re.search(arguments.only, case.problem):
            lags[case.op].append((lag(case, arguments.rounds), case.problem))

    setting = f"from seed {arguments.seed} on {machine.cores()}"
    print(f"\n### Random problems {setting}, as poolkit ÷ stream\n")
    headings = ("Geometric mean", "Median", "Nine in ten are within", "Worst", f"Beyond {CLIFF}")
    print(f"| Op | Problems | {' | '.join(headings)} |\n|---|--:|{'--:|' * len(headings)}")
    for op in filter(lags.__contains__, DTYPES):
        ratios = sorted(ratio for ratio, _ in lags[op])
        middle = statistics.geometric_mean(ratios), statistics.median(ratios)
        cells = [f"{value:.1f}" for value in (*middle, ratios[len(ratios) * 9 // 10], ratios[-1])]
        cliffs = sum(ratio > CLIFF for ratio in ratios)
        print(f"| `{op}` | {len(ratios)} | {' | '.join(cells)} | {cliffs} |")
    print("\n| Worst problems | Kernel | poolkit ÷ stream |\n|---|---|--:|")
    found = sorted((entry for entries in lags.values() for entry in entries), reverse=True)
    for ratio, problem in found[: arguments.worst]:
        print(f"| `{problem}` | `{poolkit.plan_from_string(problem).kernel}` | {ratio:.1f} |")


if __name__ == "__main__":
    main()
