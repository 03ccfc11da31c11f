"""The GPU check's run script: on the emulator, and on stand-ins that fail in every way."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from poolkit import _core

ROOT = Path(__file__).parents[3]
BUILD = Path(_core.__file__).parents[2]

pytestmark = pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="needs a build")

# It speaks like GoogleTest. A test's name says how it ends.
TEST_PROGRAM = """
case $* in
  --gtest_list_tests) printf 'Running main()\\nSuite.\\n'; printf '  %s\\n' $NAMES;;
  *Fails) echo "it is wrong"; exit 1;;
  *Crashes) kill -SEGV $$;;
  *Hangs) sleep 600;;
  *MoreThanTwoToThe31) [ -n "$POOLKIT_TEST_HUGE" ] || echo "[  SKIPPED ]";;
esac
"""

# Likewise for the lines of poolkit_cuda_kernels.
KERNELS = """
while read -r line; do case $line in
  fails) echo "FAILED $line"; exit 1;;
  crashes) kill -SEGV $$;;
  hangs) sleep 600;;
  *) echo "PASSED $line";;
esac; done
"""

SANITIZER = """
while [ "${1#--}" != "$1" ]; do
  [ "$1" != --tool=racecheck ] || { echo "========= Error: Race reported"; status=1; }
  shift
done
"$@" && exit ${status:-0}
"""


class Bundle:
    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        (folder / "bench").mkdir()
        shutil.copy(ROOT / "scripts/gpu_check.py", folder / "run")
        (folder / "commit").write_text("abc")
        self.add("poolkit_cuda_kernels", KERNELS)
        self.add("poolkit_gpu_tests", TEST_PROGRAM)
        self.add("poolkit_c_tests", "")
        self.add("poolkit_isolation", "")

    def add(self, name, script):
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)

    def run(self, names, *options):
        """`names` are those of the tests, and the lines of problems."""
        (self.folder / "bench/cuda_kernels.txt").write_text("\n".join([*names.split(), ""]))
        return run(self.folder, *options, NAMES=names)


def run(bundle, *options, **environment):
    done = subprocess.run(
        [sys.executable, bundle / "run", f"--output={bundle / 'output'}", *options],
        env={"PATH": f"{bundle / 'bin'}:{os.environ['PATH']}", **environment},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.stdout == (bundle / "output/summary.md").read_text(), done.stderr
    return done.returncode, done.stdout


@pytest.fixture
def bundle(tmp_path):
    return Bundle(tmp_path)


def test_the_quick_bundle_reaches_every_kernel_on_the_emulator(tmp_path):
    program = tmp_path / "bench/poolkit_cuda_kernels"
    program.parent.mkdir()
    program.symlink_to(BUILD / "bench/poolkit_cuda_kernels_on_emulator")
    bundle = tmp_path / "bundle"
    subprocess.run([ROOT / "scripts/gpu_bundle.sh", tmp_path, bundle, "quick"], check=True)
    status, text = run(bundle, "--mebibytes=0")
    log = (bundle / "output/quick.log").read_text()
    assert (status, re.findall(r"## (.*) \(", text)) == (0, ["quick: passed"]), text
    assert "Not reached" not in log

    problem = "max_pool_grad shape=1,8,8,8 layout=NHWC window=2 from=indices"
    timed = subprocess.check_output([program, "1"], input=problem, text=True)
    assert re.search(rf"PASSED dispatch +\d+ us +\d+%  {problem}\n", timed)
    assert re.search("Not reached:.* strips", timed)


def test_without_a_device_it_says_why_and_stops(bundle):
    bundle.add("poolkit_cuda_kernels", "echo no driver >&2; exit 2")
    expected = "# poolkit's GPU check of abc\n\nNothing was checked: no driver\n"
    assert bundle.run("A") == (2, expected)


def test_a_kernel_that_fails_or_crashes_costs_only_its_problem(bundle):
    status, text = bundle.run("A fails B crashes C", "--stages=quick")
    assert status == 1
    assert "3 passed, 2 failed" in text
    assert "- fails (failed)\n- crashes: ended with status -11" in text


def test_a_stage_that_runs_out_of_time_keeps_its_results_and_leaves_the_next_its_share(bundle):
    status, text = bundle.run("A hangs", "--stages", "quick", "tests", "--seconds=4")
    assert status == 3
    assert re.search(r"quick: incomplete.*\n\n1 passed.*\n.* time ran out.\n\n## tests: pass", text)


def test_one_test_that_fails_loses_no_other_result(bundle):
    options = ["--stages=tests", "--jobs=1", "--seconds=4"]
    status, text = bundle.run("A Fails B Crashes C Hangs D", *options)
    assert status == 1
    assert "4 passed, 2 failed, 1 timeout" in text
    assert "- poolkit_gpu_tests:Suite.Hangs (timeout)" in text
    assert "it is wrong" in (bundle.folder / "output/tests.log").read_text()


def test_huge_tests_get_their_turn(bundle):
    status, text = bundle.run("A MoreThanTwoToThe31", "--stages", "tests", "huge", "--jobs=1")
    assert (status, re.findall("(.*); see", text)) == (0, ["1 passed, 1 skipped", "1 passed"])


def test_every_huge_test_skips_and_has_a_name_that_the_check_looks_for():
    pattern = re.search('HUGE = r"(.*)"', (ROOT / "scripts/gpu_check.py").read_text())[1]
    guard = r'^TEST\w*\((\w+), (\w+)\) \{\n(?:(?!\}).*\n)*?.*"POOLKIT_TEST_HUGE"\)\) (\w+)'
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.cc"))
    found = re.findall(guard, sources, re.MULTILINE)
    assert len(found) >= 3
    for suite, name, action in found:
        assert (action, bool(re.search(pattern, f"{suite}.{name}"))) == ("GTEST_SKIP", True), name


def test_a_program_that_breaks_before_any_result_is_a_failure(bundle):
    bundle.add("ctest", "echo too old")
    status, text = bundle.run("A", "--stages=tests")
    assert status == 1
    assert "- with status 0: too old (failed)" in text


def test_the_sanitizer_is_heard_tool_by_tool(bundle):
    bundle.add("compute-sanitizer", SANITIZER)
    status, text = bundle.run("EveryTailLength A", "--stages=sanitizer", "--jobs=1")
    assert status == 1
    assert "6 passed, 2 failed" in text
    assert "- racecheck.kernels (failed)\n- racecheck.shard0 (failed)" in text


def test_a_sanitizer_that_refuses_the_device_is_no_pass(bundle):
    bundle.add("compute-sanitizer", "echo '========= Error: Device not supported.'")
    status, text = bundle.run("A", "--stages=sanitizer")
    assert status == 3
    assert "compute-sanitizer does not support this device" in text
