"""The GPU benchmarks' logic, on the CPU with tiny shapes. Nothing here is timed."""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[3] / "bench"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return lambda name: importlib.import_module(f"gpu.{name}")


def test_every_kind_of_case_and_program_agrees_with_its_peers(load):
    names = (
        "sincnet pspnet stem-grad-bf16 block2-indices espcn yolo-tiny head-grad crops-u8 programs"
    )
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-p", "gpu.results"]
    command += ["--tb=short", BENCH / "gpu", "--dry-run", "-k", names.replace(" ", " or ")]
    environment = os.environ | {"PYTHONPATH": f"{BENCH}:{os.environ.get('PYTHONPATH', '')}"}
    log = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=False
    ).stdout
    assert not re.search(r"^FAILED \S+ \{|is off by", log, re.MULTILINE), log
    assert len(re.findall("^PASSED .*test_programs", log, re.MULTILINE)) == 16, log
    text = load("report").render(log)
    counts = r"poolkit 16, cuDNN 0, PyTorch 1\d, torch.compile 1\d, JAX 10, torchvision 2"
    assert re.search(counts, text), text
    assert "| poolkit | int64 | compact | copy |" in text
    assert "\n- cuDNN: " in text


def test_a_result_that_is_wrong_or_unwritten_is_refused(load):
    cases = load("cases")
    case = cases.Case("avg_pool shape=1,2,4,4 layout=NCHW window=2", False, "cpu")
    for run in (case.out.zero_, lambda: case.out):
        with pytest.raises(AssertionError, match="is off by"):
            case.check(cases.Route(run), load("pytorch").reference(case))


def test_every_case_is_scaled_far_beyond_the_cache(load):
    cases = load("cases")
    for problem, channels_last in load("test_layers").CASES.values():
        case = cases.Case(cases.scaled(problem, tiny=False), channels_last, "meta")
        assert cases.TRAFFIC_BYTES <= case.traffic < 1.5 * cases.TRAFFIC_BYTES, case.problem


def test_the_summary_compares_with_the_fastest_peer_of_each_layer(load):
    log = []

    def add(name, op, bound, **contenders):
        for contender, times in contenders.items():
            timings = [{"variant": "", "bytes": 1, "seconds": [time]} for time in times]
            found = {"timings": timings, "problem": f"{op} shape=1", "copy_bound": bound}
            log.append(f"PASSED file::test_peer[{name}-{contender}] {json.dumps(found)}")

    add("a", "max_pool", True, ours=[3, 1], copy=[0.9], cudnn=[8, 20], xla=[9])
    add("b", "max_pool", True, ours=[2], copy=[0.8], cudnn=[7], pytorch=[1])
    add("c", "max_pool", False, ours=[1], copy=[0.1])
    add("d", "roi_align", False, ours=[1], vision=[50])
    text = load("report").render("\n".join(log))
    assert "mean of 2.00 over 2 cases, against a target of 1.30. The lowest is 0.50, and 1" in text
    assert "mean of 60% over 2 cases, against a target of 85%. The lowest is 40%, and 1" in text
