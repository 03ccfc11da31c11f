"""The benchmark's tables: which cases go in each, against whom, and how it is printed."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cases import ArrayCase, Case
from graph_cases import GraphCase

Samples = dict[str, list[float]]
# A lead below this is a loss, and no longer noise.
LEVEL = 0.95


class Lead(NamedTuple):
    """The first ratio of a table's row."""

    case: str
    channels_last: bool
    ratio: float


@dataclass(frozen=True)
class Ratio:
    """The time of the fastest of some contenders, over another's."""

    heading: str
    fastest_of: tuple[str, ...]
    over: str = "poolkit"
    only: str = ""
    """A pattern for the names of the cases that have this ratio."""

    def covers(self, case: str) -> bool:
        return re.search(self.only, case) is not None

    def of(self, times: dict[str, float]) -> float:
        present = [times[name] for name in self.fastest_of if name in times]
        return min(present, default=np.nan) / times[self.over]


@dataclass(frozen=True)
class Table:
    title: str
    peers: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    stream: bool = True
    second_column: str = "Layout"


def _lead(peer: str) -> Ratio:
    return Ratio(f"{peer} ÷ poolkit", (peer,))


def _lead_over_all(peers: tuple[str, ...]) -> Ratio:
    return Ratio("Best peer ÷ poolkit", peers)


_QUANTIZED = ("XNNPACK", "oneDNN", "PyTorch", "ONNX Runtime", "JAX")
_GENERAL = ("oneDNN", "XNNPACK", "PyTorch", "torch.compile", "ONNX Runtime", "OpenVINO", "JAX")
_DETECTION = ("torchvision", "ONNX Runtime", "OpenVINO")
_IMAGING = ("OpenCV", "tinybrain", "bottleneck")
_SCIENTIFIC = ("SciPy", "OpenCV", "DIPlib", "bottleneck", "numbagg", "tinybrain")
_RUNTIMES = ("ONNX Runtime", "TensorFlow")
_LAG = Ratio("poolkit ÷ stream", ("poolkit",), over="stream")
_INFERENCE = Ratio("Best of XNNPACK and oneDNN ÷ poolkit", ("XNNPACK", "oneDNN"))
# Above 5 x 5, OpenCV's median takes only bytes.
_WIDE_RANKS = Ratio(
    "Best of SciPy and DIPlib ÷ poolkit",
    ("SciPy", "DIPlib"),
    only=r"^(median|rank)-(u16|f32)-(?![35]$)",
)

TABLES = {
    "layers": Table("Layers in float32", _GENERAL, (_lead_over_all(_GENERAL), _LAG)),
    "others": Table("Other layers in float32", _GENERAL, (_lead_over_all(_GENERAL), _LAG)),
    "training": Table(
        "Max pools with their gradients", ("oneDNN",), (_lead("oneDNN"),), stream=False
    ),
    "pictures": Table("Pictures, volumes and series", _IMAGING, (_lead_over_all(_IMAGING), _LAG)),
    "filters": Table(
        "Filters, rolling windows and blocks",
        _SCIENTIFIC,
        (_lead_over_all(_SCIENTIFIC), _WIDE_RANKS),
        stream=False,
        second_column="Shape",
    ),
    "roi_align": Table(
        "roi_align", _DETECTION, (_lead("torchvision"), _lead_over_all(_DETECTION)), stream=False
    ),
    "crop": Table("crop_and_resize", ("TensorFlow",), (_lead("TensorFlow"),), stream=False),
    "uint8": Table("Max pooling in uint8", _QUANTIZED, (_INFERENCE, _lead_over_all(_QUANTIZED))),
    "half": Table("float16 and bfloat16", ("float32",), (_lead("float32"),)),
    "peaks": Table("Peak finding", _RUNTIMES, tuple(map(_lead, _RUNTIMES)), stream=False),
    "session": Table(
        "A cached run of a tiny graph", ("TensorFlow",), (_lead("TensorFlow"),), stream=False
    ),
}


def table_of(case: Case) -> str:
    """The key of `TABLES` for a case of a file that feeds several."""
    if case.op.startswith("roi_align"):
        return "roi_align"
    if case.op.startswith("crop"):
        return "crop"
    return {"uint8": "uint8", "float16": "half", "bfloat16": "half"}.get(case.plan.dtype, "layers")


def _milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.0f}" if seconds >= 0.0995 else f"{1e3 * seconds:#.3g}"


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _ratio_cells(ratios: Iterable[float], form: str) -> list[str]:
    return ["" if np.isnan(ratio) else form.format(ratio) for ratio in ratios]


def _print_summary(table: Table, ratios: list[list[float]], blanks: int) -> None:
    """Each ratio over the cases that have it."""
    columns = []
    for ratio, column in zip(table.ratios, zip(*ratios, strict=True), strict=True):
        values = [value for value in column if not np.isnan(value)]
        if not values:
            columns.append([""] * 4)
            continue
        is_lead = ratio.over == "poolkit"
        worst = min(values) if is_lead else max(values)
        figures = statistics.geometric_mean(values), statistics.median(values), worst
        losses = f"{sum(value < LEVEL for value in values)} of {len(values)}" if is_lead else ""
        columns.append([*_ratio_cells(figures, "**{:.2f}**"), losses])
    headings = ("Geometric mean", "Median", "Worst", f"Below {LEVEL}")
    for heading, *cells in zip(headings, *columns, strict=True):
        _print_row(f"**{heading}**", *[""] * blanks, *cells)


def print_table(
    table: Table, peers: list[str], rows: Iterable[tuple[ArrayCase | GraphCase, Samples]]
) -> list[Lead]:
    """Prints each row as it is measured. `peers` are those of the table's that take part."""
    columns = ["poolkit", *["stream"] * table.stream, *peers]
    print(f"\n### {table.title}\n")
    _print_row("Case", table.second_column, *columns, *(ratio.heading for ratio in table.ratios))
    print("|---|---|" + "--:|" * (len(columns) + len(table.ratios)))
    ratios, spreads, leads = [], [], []
    for case, samples in rows:
        times = {name: statistics.median(values) for name, values in samples.items()}
        low, _, high = statistics.quantiles(samples["poolkit"])
        spreads.append((high - low) / times["poolkit"])
        ratios.append([r.of(times) if r.covers(case.name) else np.nan for r in table.ratios])
        leads.append(Lead(case.name, case.layout.endswith("C"), ratios[-1][0]))
        cells = [_milliseconds(times[name]) if name in times else "" for name in columns]
        _print_row(case.name, case.layout, *cells, *_ratio_cells(ratios[-1], "{:.2f}"))
    _print_summary(table, ratios, len(columns) + 1)
    print(
        f"\nThe interquartile range of poolkit's rounds is {statistics.median(spreads):.0%} of the "
        f"median in the typical case, and {max(spreads):.0%} in the worst."
    )
    return leads
