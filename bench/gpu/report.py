"""The journal as Markdown. The first section is the summary."""

import statistics
from collections.abc import Callable

import workloads
from gpu.journal import COPY, PEERS, POOLKIT, Entry

LEAD_TARGET = 1.3
COPY_TARGET = 0.85

# Formats a figure. A dry run has none to show.
Show = Callable[[str, float], str]


def _lead(entry: Entry) -> float | None:
    times = {name: statistics.median(samples) for name, samples in entry.samples.items()}
    peers = [times[name] for name in PEERS if name in times]
    return min(peers) / times[POOLKIT] if peers else None


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _table(title: str, entries: list[Entry], show: Show) -> list[str]:
    if not entries:
        return []
    columns = [name for name in (POOLKIT, COPY, *PEERS) if any(name in e.samples for e in entries)]
    lines = ["", f"## {title}", ""]
    lines.append(_row("Case", "Layout", "Batch", *columns, "Best peer ÷ poolkit", "Share of copy"))
    lines.append("|---|---|" + "--:|" * (len(columns) + 3))
    for entry in entries:
        options = workloads.split(entry.problem, channels_last=False)[1]
        cells = [entry.case.split()[0], options["layout"], options["shape"].split(",")[0]]
        for name in columns:
            samples = entry.samples.get(name)
            cells.append(show("{:.0f}", 1e6 * statistics.median(samples)) if samples else "")
        lead, share = _lead(entry), entry.copy_share
        cells.append(show("{:.2f}", lead) if lead else "")
        cells.append(show("{:.0%}", share) + "*" * entry.copy_bound if share else "")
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


def _notes(entries: list[Entry]) -> list[str]:
    cases: dict[tuple[str, str], list[str]] = {}
    for entry in entries:
        for note in entry.notes.items():
            cases.setdefault(note, []).append(entry.case or "all cases")
    lines = [f"- {name}: {note} ({', '.join(names)})" for (name, note), names in cases.items()]
    return ["", "## Notes", "", *lines] if lines else []


def _spread(samples: list[float]) -> float:
    low, middle, high = statistics.quantiles(samples, method="inclusive")
    return (high - low) / middle


def _failures(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.done and POOLKIT in entry.notes]


def render(entries: list[Entry], case_count: int, dry_run: bool) -> str:
    def show(form: str, figure: float) -> str:
        return "·" if dry_run else form.format(figure)

    timed = [entry for entry in entries if POOLKIT in entry.samples]
    layers = [entry for entry in timed if not entry.has_boxes]
    machines = [entry.machine for entry in entries if entry.machine]
    lines = ["This is a dry run on tiny shapes. It has no figures.", ""] * dry_run
    lines += [machines[0] if machines else "No case was started.", ""]
    lines.append(f"- {len(timed)} of {case_count} cases were checked and timed.")
    counts = {name: sum(name in entry.samples for entry in timed) for name in PEERS}
    lines.append(f"- Cases of each peer: {', '.join(f'{n} {c}' for n, c in counts.items())}.")
    lines += [f"- FAILED, {entry.case}: {entry.notes[POOLKIT]}" for entry in _failures(entries)]
    leads = [lead for entry in layers if (lead := _lead(entry))]
    shares = [entry.copy_share for entry in layers if entry.copy_bound and entry.copy_share]
    lines += [
        _against_target("Layers, best peer ÷ poolkit", leads, "{:.2f}", LEAD_TARGET, show),
        _against_target(
            "Windows up to 3x3 and rearrangements (*), share of copy bandwidth",
            shares,
            "{:.0%}",
            COPY_TARGET,
            show,
        ),
    ]
    if timed:
        spread = max(_spread(entry.samples[POOLKIT]) for entry in timed)
        lines.append(f"- poolkit's widest interquartile range is {show('{:.1%}', spread)}.")
    lines += _table("Layers, in microseconds", layers, show)
    lines += _table("Boxes, in microseconds", [entry for entry in timed if entry.has_boxes], show)
    return "\n".join([*lines, *_notes(entries), ""])
