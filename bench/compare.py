"""Times poolkit, its peers and a streaming pass, and prints Markdown tables.

docs/performance.md describes the method.
"""

import argparse
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import graph_cases
import machine
import poolkit
import timing
import workloads
from box_cases import BoxCase
from cases import ArrayCase
from filter_cases import FilterCase
from graph_cases import GraphCase
from layer_cases import LayerCase, TrainingCase
from picture_cases import PictureCase
from tables import TABLES, Lead, Samples, Table, print_table, table_of

PEERS = {
    "oneDNN": "onednn",
    "PyTorch": "pytorch",
    "torch.compile": "torch_compile",
    "ONNX Runtime": "onnx_runtime",
    "OpenVINO": "openvino",
    "JAX": "xla",
    "torchvision": "torchvision",
    "TensorFlow": "tensorflow",
    "XNNPACK": "xnnpack",
    "SciPy": "scipy",
    "OpenCV": "opencv",
    "DIPlib": "diplib",
    "tinybrain": "tinybrain",
    "bottleneck": "bottleneck",
    "numbagg": "numbagg",
    "float32": "float32",
}


def load_cases(path: Path, pattern: str) -> Iterator[tuple[str, ArrayCase | GraphCase]]:
    """The cases whose names match, each after its table's key.

    The default file brings the files beside it and the graphs.
    """
    for name, problem, channels_last in workloads.read(path, pattern):
        kind = BoxCase if workloads.has_boxes(problem) else LayerCase
        case = kind(name, problem, channels_last)
        yield table_of(case), case
    if path != workloads.DEFAULT_PATH:
        return
    for layer in workloads.read(path.with_name("others.txt"), pattern):
        yield "others", LayerCase(*layer)
    for layer in workloads.read(path.with_name("training.txt"), pattern):
        yield "training", TrainingCase(*layer)
    for picture in workloads.lines(path.with_name("pictures.txt"), pattern):
        yield "pictures", PictureCase(*picture)
    for job in workloads.lines(path.with_name("filters.txt"), pattern):
        yield "filters", FilterCase(*job)
    for graph in graph_cases.matching(pattern):
        yield graph.table, graph


def load_peers(names: set[str]) -> dict[str, Any]:
    peers = {}
    for name in filter(names.__contains__, PEERS):
        try:
            peers[name] = importlib.import_module(f"peers.{PEERS[name]}")
        except (ImportError, OSError) as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
    return peers


def report(
    table: Table, waiting: list[ArrayCase | GraphCase], loaded: dict[str, Any], rounds: int
) -> list[Lead]:
    peers = {name: loaded[name] for name in table.peers if name in loaded}

    def rows() -> Iterator[tuple[ArrayCase | GraphCase, Samples]]:
        while waiting:
            case = waiting.pop(0)  # So that its arrays are freed.
            yield case, timing.measure(case, table, peers, rounds)

    return print_table(table, list(peers), rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=workloads.DEFAULT_PATH)
    parser.add_argument(
        "-k", "--only", default="", metavar="PATTERN", help="cases whose name matches"
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--peers", nargs="*", choices=PEERS.values(), default=PEERS.values())
    parser.add_argument("--rounds", type=int, default=7, choices=range(2, 100), metavar="N")
    parser.add_argument("--threads", type=int, default=1, choices=range(1, 257), metavar="N")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the first table's leads")
    arguments = parser.parse_args()
    selected: dict[str, list[ArrayCase | GraphCase]] = {key: [] for key in arguments.tables}
    for key, case in load_cases(arguments.workloads, arguments.only):
        if key in selected:
            selected[key].append(case)
    selected = {key: cases for key, cases in selected.items() if cases}
    if not selected:
        parser.error(f"no case matches {arguments.only!r}")
    machine.prepare_process(arguments.threads)  # Before the peers start their threads.
    peers = load_peers(
        {name for key in selected for name in TABLES[key].peers if PEERS[name] in arguments.peers}
    )

    versions = [f"{name} {peer.version()}" for name, peer in peers.items() if name != "float32"]
    cores = machine.cores()
    setting = f"poolkit {poolkit.__version__} on {cores} of {machine.processor_name()}"
    print(f"{setting}; {', '.join(versions) or 'no other library'}.")
    print(f"Milliseconds, the median of {arguments.rounds} alternating rounds.")
    for key, waiting in selected.items():
        leads = report(TABLES[key], waiting, peers, arguments.rounds)
        if arguments.chart and key == next(iter(selected)):
            title = f"{TABLES[key].title} on {cores}"
            importlib.import_module("chart").draw(leads, title, arguments.chart)


if __name__ == "__main__":
    main()
