"""The finished cases, as lines of JSON and as Markdown, whose first section is the summary."""

import json
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import workloads

POOLKIT, COPY, COMPILED = "poolkit", "copy", "torch.compile"
# Each one's module.
PEERS = {
    "cuDNN": "cudnn",
    "PyTorch": "pytorch",
    COMPILED: "inductor",
    "JAX": "xla",
    "torchvision": "vision",
}
CONTENDERS = {POOLKIT: "ours"} | PEERS
COLUMNS = (POOLKIT, "int64 indices", "compact indices", COPY, *PEERS)
LEAD_TARGET = 1.3
COPY_TARGET = 0.85

# Formats a figure. A dry run has none to show.
Show = Callable[[str, float], str]


@dataclass
class Result:
    case: str
    problem: str
    samples: dict[str, list[float]]
    """Seconds per call in each round, for each of `COLUMNS` that has a time."""
    notes: dict[str, str] = field(default_factory=dict)
    """Why a contender has none."""
    copy_share: float | None = None
    copy_bound: bool = False
    """Whether the target for the share of copy bandwidth applies."""

    @property
    def passed(self) -> bool:
        return POOLKIT in self.samples and POOLKIT not in self.notes

    @property
    def lead(self) -> float | None:
        times = {name: statistics.median(samples) for name, samples in self.samples.items()}
        peers = [times[name] for name in PEERS if name in times]
        return min(peers) / times[POOLKIT] if peers else None

    def append_to(self, journal: Path) -> None:
        with journal.open("a") as file:
            file.write(json.dumps(asdict(self)) + "\n")


def read(journal: Path) -> list[Result]:
    return [Result(**json.loads(line)) for line in journal.read_text().splitlines()]


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _table(title: str, results: list[Result], show: Show) -> list[str]:
    if not results:
        return []
    columns = [name for name in COLUMNS if any(name in result.samples for result in results)]
    lines = ["", f"## {title}, in microseconds", ""]
    lines.append(_row("Case", "Layout", "Batch", *columns, "Best peer ÷ poolkit", "Share of copy"))
    lines.append("|---|---|" + "--:|" * (len(columns) + 3))
    for result in results:
        options = workloads.split(result.problem, channels_last=False)[1]
        cells = [result.case.split()[0], options["layout"], options["shape"].split(",")[0]]
        for name in columns:
            samples = result.samples.get(name)
            cells.append(show("{:.0f}", 1e6 * statistics.median(samples)) if samples else "")
        lead, share = result.lead, result.copy_share
        cells.append(show("{:.2f}", lead) if lead else "")
        cells.append(show("{:.0%}", share) + "*" * result.copy_bound if share else "")
        lines.append(_row(*cells))
    return lines


def _against_target(what: str, values: list[float], form: str, target: float, show: Show) -> str:
    if not values:
        return f"- {what}: no case."
    return (
        f"- {what}: a geometric mean of {show(form, statistics.geometric_mean(values))} over "
        f"{len(values)} cases, against a target of {form.format(target)}. The lowest is "
        f"{show(form, min(values))}, and {show('{}', sum(value >= target for value in values))} "
        "reach the target."
    )


def _notes(results: list[Result]) -> list[str]:
    cases: dict[tuple[str, str], list[str]] = {}
    for result in results:
        for note in result.notes.items():
            cases.setdefault(note, []).append(result.case)
    lines = [f"- {name}: {note} ({', '.join(names)})" for (name, note), names in cases.items()]
    return ["", "## Notes", "", *lines] if lines else []


def _spread(samples: list[float]) -> float:
    low, middle, high = statistics.quantiles(samples, method="inclusive")
    return (high - low) / middle


def render(machine: str, results: list[Result], case_count: int, dry_run: bool) -> str:
    def show(form: str, figure: float) -> str:
        return "·" if dry_run else form.format(figure)

    timed = [result for result in results if POOLKIT in result.samples]
    boxes = [result for result in timed if workloads.has_boxes(result.problem)]
    layers = [result for result in timed if result not in boxes]
    counts = [f"{name} {sum(name in result.samples for result in timed)}" for name in PEERS]
    leads = [result.lead for result in layers if result.lead]
    shares = [result.copy_share for result in layers if result.copy_bound and result.copy_share]
    spread = max((_spread(result.samples[POOLKIT]) for result in timed), default=0)
    small = "Windows up to 3x3 and rearrangements (*), share of copy bandwidth"
    lines = ["This is a dry run on tiny shapes. It has no figures.", ""] * dry_run
    lines += [
        machine,
        "",
        f"- {sum(result.passed for result in results)} of {case_count} cases were right and timed.",
        f"- Cases of each peer: {', '.join(counts)}.",
        _against_target("Layers, best peer ÷ poolkit", leads, "{:.2f}", LEAD_TARGET, show),
        _against_target(small, shares, "{:.0%}", COPY_TARGET, show),
        f"- poolkit's widest interquartile range is {show('{:.1%}', spread)}.",
    ]
    lines += _table("Layers", layers, show) + _table("Boxes", boxes, show)
    return "\n".join([*lines, *_notes(results), ""])
