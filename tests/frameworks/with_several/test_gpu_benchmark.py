"""The GPU benchmark's logic, on the CPU with tiny shapes. Nothing here is timed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[3] / "bench"


def dry_run(output, *options, bench=BENCH):
    command = [sys.executable, bench / "gpu_compare.py", "--dry-run", "--rounds=2", "--compilers=1"]
    command += [f"--output={output}", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.stdout.endswith((output / "benchmark.md").read_text()), done.stderr
    return done.returncode, done.stdout


def test_every_kind_of_case_agrees_with_its_peers_and_shows_no_figure(tmp_path):
    names = "sincnet|pspnet|stem-grad-bf16|block2-indices|espcn|yolo-tiny|head-grad|crops-u8"
    status, text = dry_run(tmp_path, f"--only={names}")
    assert status == 0, text
    assert "16 of 16 cases were right" in text
    assert re.search(r"PyTorch 1\d, torch.compile 1\d, JAX 10, torchvision 2", text), text
    assert "| poolkit | int64 indices | compact indices | copy |" in text
    assert "is off by" not in text
    rows = [line.split(" | ")[3:] for line in text.splitlines() if re.match(r"\| [a-z]", line)]
    assert len(rows) == 16
    assert not re.search(r"\d", str(rows))


def test_a_contender_that_is_missing_wrong_crashes_or_hangs_costs_only_itself(tmp_path):
    bench = shutil.copytree(BENCH, tmp_path / "bench")
    (bench / "gpu" / "vision.py").write_text("import not_installed")
    (bench / "gpu" / "xla.py").write_text(
        "import os, time\n"
        "from gpu.cases import Route\n"
        "version = str\n"
        "def routes(case):\n"
        "    if case.op == 'avg_pool': return [Route(case.out.zero_)]\n"
        "    time.sleep(600) if case.channels_last else os._exit(9)\n"
    )
    # For rearrangements, poolkit is replaced by a route that writes nothing.
    with (bench / "gpu" / "ours.py").open("a") as ours:
        ours.write(
            "honest = routes\n"
            "routes = lambda case: [Route(lambda: case.out)] if case.rearranges else honest(case)\n"
        )
    options = ["--only=resnet-head$|avg-grad$|edsr", "--patience=5"]
    status, text = dry_run(tmp_path, *options, "--peers", "pytorch", "xla", "vision", bench=bench)
    assert status == 1
    assert "4 of 6 cases were right" in text
    assert "FAILED edsr-x2 last" in text
    assert "poolkit: its result is off by nan" in text
    assert "torchvision: ModuleNotFoundError" in text
    assert "JAX: its result is off by" in text
    assert (
        "JAX: crashed or hung; see the log (inception-avg-grad first, inception-avg-grad l" in text
    )
    assert "JAX: left out after it crashed or hung twice (edsr-x2 first, edsr-x2 last)" in text


@pytest.fixture
def importable(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)


def test_every_case_is_scaled_far_beyond_the_cache(importable):
    import workloads  # noqa: PLC0415
    from gpu import cases  # noqa: PLC0415

    for path in (workloads.DEFAULT_PATH, BENCH / "gpu/mixed_precision.txt"):
        for _, problem, channels_last in workloads.read(path, ""):
            case = cases.Case(cases.scaled(problem, False), channels_last, "meta")
            assert cases.TRAFFIC_BYTES <= case.traffic < 1.5 * cases.TRAFFIC_BYTES, case.problem


def test_each_program_gives_the_result_of_pytorch_on_poolkit(importable):
    import gpu_programs  # noqa: PLC0415

    cases = dict(gpu_programs.cases("cpu"))
    assert len(cases) == 16
    for programs in cases.values():
        assert gpu_programs.compare(programs, "cpu").keys() == programs.keys()
    with pytest.raises(AssertionError, match="not close"):
        gpu_programs.compare(programs | {"poolkit": lambda: -programs["PyTorch"]()}, "cpu")


def test_the_summary_compares_with_the_fastest_peer_of_each_layer(importable):
    from gpu import report  # noqa: PLC0415

    def result(share, bound, op="max_pool", **times):
        samples = {name: [time, time] for name, time in times.items()}
        return report.Result("a first", f"{op} shape=1 layout=W", samples, {}, share, bound)

    results = [
        result(0.9, True, poolkit=1, copy=0.9, cuDNN=8, JAX=9),
        result(0.4, True, poolkit=2, cuDNN=7, PyTorch=1),
        result(0.1, False, poolkit=1),
        result(0.1, False, "roi_align", poolkit=1, torchvision=50),
    ]
    text = report.render("", results, 4, dry_run=False)
    assert "mean of 2.00 over 2 cases, against a target of 1.30. The lowest is 0.50, and 1" in text
    assert "mean of 60% over 2 cases, against a target of 85%. The lowest is 40%, and 1" in text
