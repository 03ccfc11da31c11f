"""The benchmark's checks and arithmetic. It needs no peer but SciPy, and nothing here is timed."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

BENCH = Path(__file__).parents[2] / "bench"


@pytest.fixture
def load(monkeypatch):
    """Imports a module of the benchmark. Their names are common ones, so none stays behind."""
    monkeypatch.syspath_prepend(BENCH)
    yield importlib.import_module
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__file__", "")).startswith(str(BENCH)):
            del sys.modules[name]


def test_every_table_has_cases_and_every_case_a_name_of_its_own(load):
    compare = load("compare")
    cases = list(compare.load_cases(BENCH / "workloads.txt", ""))
    assert {key for key, _ in cases} == set(compare.TABLES)
    assert len({(case.name, case.layout) for _, case in cases}) == len(cases)
    assert {peer for table in compare.TABLES.values() for peer in table.peers} == set(compare.PEERS)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_training_step_gives_the_gradient_that_every_route_does(load, channels_last):
    layers, timing = load("layer_cases"), load("timing")
    problem = "max_pool_grad shape=2,3,9,9 layout=NCHW window=3 strides=2 padding=1"
    layer = layers.LayerCase("", problem, channels_last)
    step = layers.TrainingCase("", problem, channels_last)
    routes = [*layer.poolkit_routes(), *step.poolkit_routes()]
    assert len(routes) == 4
    assert routes[0].result().sum() == pytest.approx(layer.dy.sum(), rel=1e-5)
    timing.check(layer, [timing.Entry("poolkit", route) for route in routes])


@pytest.mark.parametrize(
    ("op", "place", "error", "passes"),
    [
        ("avg_pool", (0, 5), 9, True),
        ("avg_pool", (2, 5), 1, True),
        ("avg_pool", (2, 5), 2, False),
        ("max_pool", (9, 9), 1, False),
    ],
)
def test_a_filter_may_differ_only_in_its_border_and_its_rounding(load, op, place, error, passes):
    problem = f"{op} shape=12,12,3 dtype=uint8 layout=HWC window=5 strides=1 padding=2"
    case = load("picture_cases").PictureCase("", problem)
    expected = case.poolkit_routes()[0].result().astype(np.float32)
    result = expected.copy()
    result[(*place, 0)] += error
    assert case.agrees(result, expected) == passes


def test_a_route_that_writes_nothing_stops_the_benchmark(load):
    timing = load("timing")
    case = load("layer_cases").LayerCase("", "max_pool shape=1,2,4,4 layout=NCHW window=2", False)
    entries = [timing.Entry("poolkit", case.plain_route()), timing.Entry("idle", case.route(int))]
    with pytest.raises(SystemExit, match="idle and poolkit disagree"):
        timing.check(case, entries)


def test_only_routes_that_cannot_decide_a_ratio_drop_out(load, monkeypatch):
    timing = load("timing")
    monkeypatch.setattr(timing, "sample", lambda run: run() / 1000)
    milliseconds = {"poolkit": 0.1, "best": 1, "close": 1.4, "behind": 3, "far": 6, "alone": 50}
    runs = {name: [time] * 7 for name, time in milliseconds.items()}
    runs["disturbed"] = [90] + [1.2] * 6
    entries = [
        timing.Entry(name, SimpleNamespace(run=iter(times).__next__, share=1), min(times) / 1000)
        for name, times in runs.items()
    ]
    peers = set(runs) - {"poolkit"}
    samples = timing.race(entries, [peers, {"alone"}], 7)
    counts = {name: len(found) for name, found in samples.items()}
    assert counts == dict.fromkeys(runs, 7) | {"behind": 3, "far": 1}


def test_a_summary_covers_the_cases_that_a_peer_can_run(load, capsys):
    tables, case = load("tables"), SimpleNamespace(name="case", layout="NCHW")
    peers = [{"oneDNN": [time]} for time in (0.5, 2, 27)] + [{}]
    rows = [(case, {"poolkit": [1, 1]} | peer) for peer in peers]
    tables.print_table(tables.TABLES["training"], ["oneDNN"], rows)
    lines = capsys.readouterr().out.splitlines()
    summary = [line.split("|")[-2].strip(" *") for line in lines if line.startswith("| **")]
    assert summary == ["3.00", "2.00", "0.50", "1 of 3"]


def test_openvino_cannot_import_its_telemetry(load, monkeypatch, tmp_path):
    (tmp_path / "openvino_telemetry.py").touch()
    (tmp_path / "openvino.py").write_text(
        "try:\n    import openvino_telemetry as telemetry\n"
        "except ImportError:\n    telemetry = None\n"
        "Core = opset1 = opset9 = object\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert load("peers.openvino").ov.telemetry is None
    finally:
        for name in ("openvino", "openvino_telemetry"):
            sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "problem",
    [
        "window_filter reducer=median shape=200,300 dtype=uint16 window=15",
        "window_filter reducer=rank shape=20,30 dtype=float32 window=3 rank=2",
        "window_filter reducer=median shape=20,30 dtype=uint8 window=5 axes=0",
        "window_filter reducer=min shape=9,60,70 dtype=bool footprint=cross radius=2",
        "block_reduce reducer=mode shape=32,32 dtype=uint64 window=4",
    ],
)
def test_scipy_passes_the_check_of_a_filter_and_a_wrong_element_does_not(load, problem):
    case = load("filter_cases").FilterCase("", problem)
    expected = case.poolkit_routes()[0].result().copy()
    routes = load("peers.scipy").routes(case)
    assert routes
    for route in routes:
        result = np.array(route.result())
        assert len(result) == round(route.share * len(expected))
        assert case.agrees(result, expected)
        middle = tuple(extent // 2 for extent in result.shape)
        result[middle] = not result[middle]
        assert not case.agrees(result, expected)


def test_only_wide_ranks_in_16_bits_and_floats_have_a_second_target(load):
    ratio = load("tables").TABLES["filters"].ratios[1]
    names = ["median-u16-5", "median-u8-31", "median-u16-31", "rank-f32-21", "median-volume-u16-3"]
    assert list(filter(ratio.covers, names)) == ["median-u16-31", "rank-f32-21"]
