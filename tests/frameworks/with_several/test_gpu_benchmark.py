"""The GPU benchmark's logic, on the CPU with tiny shapes. Nothing here is timed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import poolkit  # noqa: F401 (It loads the shared library.)

BENCH = Path(__file__).parents[3] / "bench"
LIBRARY = Path(re.search(r"/\S*/libpoolkit\.so", Path("/proc/self/maps").read_text())[0])


def dry_run(output, *options, bench=BENCH):
    command = [sys.executable, bench / "gpu_compare.py", "--dry-run", "--rounds=2", "--compilers=1"]
    command += [f"--library={LIBRARY}", f"--output={output}", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.stdout == (output / "benchmark.md").read_text(), done.stderr
    return done.returncode, done.stdout


def test_every_kind_of_case_agrees_with_its_peers_and_shows_no_figure(tmp_path):
    names = "sincnet|pspnet|stem-grad|espcn|yolo-tiny|inception-avg-bf16|head-grad|crops-u8"
    status, text = dry_run(tmp_path, f"--only={names}")
    assert status == 0, text
    assert "16 of 16 cases were checked" in text
    assert re.search(r"PyTorch 1\d, torch.compile 1\d, JAX 12, torchvision 2", text), text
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
        "    if case.op == 'avg_pool': return [Route(lambda: case.out.zero_(), lambda y: y)]\n"
        "    time.sleep(600) if case.channels_last else os._exit(9)\n"
    )
    # For rearrangements, poolkit is replaced by a route that writes nothing.
    with (bench / "gpu" / "cases.py").open("a") as cases:
        cases.write(
            "honest = Case.poolkit_routes\n"
            "Case.poolkit_routes = lambda case: (\n"
            "    [Route(str, lambda _: case.out)] if case.rearranges else honest(case))\n"
        )
    options = ["--only=resnet-head$|avg-grad|edsr", "--patience=5"]
    status, text = dry_run(tmp_path, *options, "--peers", "pytorch", "xla", "vision", bench=bench)
    assert status == 1
    assert "4 of 6 cases were checked" in text
    assert "FAILED, edsr-x2 last: its result is off by nan" in text
    assert "torchvision: ModuleNotFoundError" in text
    assert "JAX: its result is off by" in text
    assert "JAX: crashed with status 9; see the log (inception-avg-grad first)" in text
    assert "JAX: hung (inception-avg-grad last)" in text


@pytest.fixture
def importable(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)


def test_every_case_is_scaled_far_beyond_the_cache(importable):
    import workloads  # noqa: PLC0415
    from gpu import abi, cases  # noqa: PLC0415

    library = abi.Library(LIBRARY)
    for _, problem, channels_last in workloads.read(workloads.DEFAULT_PATH, ""):
        case = cases.Case(library, cases.scaled(library, problem, False), channels_last, "meta")
        assert cases.TRAFFIC_BYTES <= case.traffic < 1.5 * cases.TRAFFIC_BYTES, case.problem


def test_the_summary_compares_with_the_fastest_peer_of_each_layer(importable):
    from gpu import journal, report  # noqa: PLC0415

    def entry(share, bound, boxes=False, **times):
        samples = {name: [time, time] for name, time in times.items()}
        fields = {"copy_share": share, "copy_bound": bound, "has_boxes": boxes}
        problem = "op shape=1 layout=W"
        return journal.Entry("a first", done=True, problem=problem, samples=samples, **fields)

    entries = [
        entry(0.9, True, poolkit=1, copy=0.9, cuDNN=8, JAX=9),
        entry(0.4, True, poolkit=2, cuDNN=7, PyTorch=1),
        entry(0.1, False, poolkit=1),
        entry(0.1, False, boxes=True, poolkit=1, torchvision=50),
    ]
    text = report.render(entries, 4, dry_run=False)
    assert "mean of 2.00 over 2 cases, against a target of 1.30. The lowest is 0.50, and 1" in text
    assert "mean of 60% over 2 cases, against a target of 85%. The lowest is 40%, and 1" in text
