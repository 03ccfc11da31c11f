"""Turns the log of test_layers.py into Markdown, whose first section is the summary.

python3 -m gpu.report <benchmark.log
"""

import json
import re
import sys
from dataclasses import dataclass, field
from statistics import geometric_mean, median

import workloads

# By their modules.
PEERS = {
    "cudnn": "cuDNN",
    "pytorch": "PyTorch",
    "inductor": "torch.compile",
    "xla": "JAX",
    "vision": "torchvision",
}
COLUMNS = {"ours": "poolkit", "int64": "int64", "compact": "compact", "copy": "copy"} | PEERS
LINE = re.compile(r"^[A-Z]+ \S+::test_(?:poolkit|peer)\[(\S+)-(\w+)\] (.*\})$", re.MULTILINE)


@dataclass
class Row:
    problem: str = ""
    copy_bound: bool = False
    """Whether the target for the share of copy bandwidth applies."""
    best: dict[str, tuple[float, int]] = field(default_factory=dict)
    """The median seconds and the bytes of each column's fastest route."""

    def lead(self) -> float | None:
        peers = [self.best[name][0] for name in PEERS if name in self.best]
        return min(peers) / self.best["ours"][0] if peers else None

    def copy_share(self) -> float | None:
        rates = {name: traffic / seconds for name, (seconds, traffic) in self.best.items()}
        return rates["ours"] / rates["copy"] if "copy" in rates else None


def _table(title: str, rows: dict[str, Row]) -> list[str]:
    columns = [name for name in COLUMNS if any(name in row.best for row in rows.values())]
    table = [["Case", "Batch", *map(COLUMNS.__getitem__, columns), "Lead", "Share of copy"]]
    table.append(["---", *["--:"] * (len(columns) + 3)])
    for name, row in rows.items():
        batch = workloads.split(row.problem, False)[1]["shape"].split(",")[0]
        cells = [f"{1e6 * row.best[c][0]:.0f}" if c in row.best else "" for c in columns]
        cells.append(f"{lead:.2f}" if (lead := row.lead()) else "")
        cells.append(f"{share:.0%}" + "*" * row.copy_bound if (share := row.copy_share()) else "")
        table.append([name, batch, *cells])
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    return ["", f"## {title}, in microseconds", "", *lines] if rows else []


def _against_target(what: str, found: list[float | None], form: str, target: float) -> str:
    if not (values := [value for value in found if value]):
        return f"- {what}: no case."
    return (
        f"- {what}: a geometric mean of {geometric_mean(values):{form}} over {len(values)} cases, "
        f"against a target of {target:{form}}. The lowest is {min(values):{form}}, and "
        f"{sum(value >= target for value in values)} reach the target."
    )


def render(log: str) -> str:
    rows: dict[str, Row] = {}
    notes: dict[str, list[str]] = {}
    for name, contender, text in LINE.findall(log):
        found = json.loads(text)
        if "note" in found:
            notes.setdefault(f"{COLUMNS[contender]}: {found['note']}", []).append(name)
        for timing in found.get("timings", []):
            row = rows.setdefault(name, Row(found["problem"], found["copy_bound"]))
            figures = median(timing["seconds"]), timing["bytes"]
            for column in filter(None, [contender, timing["variant"]]):
                row.best[column] = min(row.best.get(column, figures), figures)
    rows = {name: row for name, row in rows.items() if "ours" in row.best}
    boxes = {name: row for name, row in rows.items() if workloads.has_boxes(row.problem)}
    layers = {name: row for name, row in rows.items() if name not in boxes}
    counts = [f"{COLUMNS[c]} {sum(c in r.best for r in rows.values())}" for c in ("ours", *PEERS)]
    leads = [row.lead() for row in layers.values()]
    shares = [row.copy_share() for row in layers.values() if row.copy_bound]
    lines = [
        f"- Cases timed: {', '.join(counts)}.",
        _against_target("Lead of the layers, as best peer / poolkit", leads, ".2f", 1.3),
        _against_target("Share of copy, up to 3x3 and rearrangements (*)", shares, ".0%", 0.85),
        *_table("Layers", layers),
        *_table("Boxes", boxes),
        *["", "## Notes", ""] * bool(notes),
        *(f"- {note} ({', '.join(names)})" for note, names in notes.items()),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(render(sys.stdin.buffer.read().decode(errors="replace")))
