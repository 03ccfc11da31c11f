"""Draws poolkit's lead on each case of a table."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tables import Lead

_LAYOUTS = {False: ("Channels first", "o"), True: ("Channels last", "D")}


def draw(leads: list[Lead], title: str, path: Path) -> None:
    names = list(dict.fromkeys(lead.case for lead in leads))
    figure = Figure(figsize=(7, 1.2 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots()
    for channels_last, (label, marker) in _LAYOUTS.items():
        shown = [lead for lead in leads if lead.channels_last == channels_last]
        rows = [names.index(lead.case) for lead in shown]
        axes.plot([lead.ratio for lead in shown], rows, marker, label=label, markersize=5)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(names)), names)
    axes.set(title=title, xlabel="The fastest peer's time ÷ poolkit's", ylim=(len(names), -1))
    axes.grid(color="0.9")
    axes.legend(loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "poolkit"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
