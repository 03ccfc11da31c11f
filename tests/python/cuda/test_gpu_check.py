"""The GPU check's run script, on stand-ins for its programs that fail in every way."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[3] / "scripts"

# It speaks like GoogleTest. A test's name says how it ends.
TEST_PROGRAM = """
for word; do case $word in
  --gtest_list_tests) printf 'Running main()\\nSuite.\\n'; printf '  %s\\n' $NAMES; exit;;
  --gtest_filter=*) names=$(echo "${word#*=}" | tr : ' ');;
esac; done
for name in $names; do
  echo "[ RUN      ] $name"
  [ -z "$failed" ] || { echo "[  SKIPPED ] $name (0 ms)"; continue; }
  verdict="       OK "
  case $name in
    *Fails) echo "it is wrong"; verdict="  FAILED  ";;
    *Crashes) exit 139;;
    *Hangs) sleep 600;;
    *Starves) mkdir "$0.starved" 2>/dev/null && { echo "out of memory"; verdict="  FAILED  "; };;
    *Large) [ -n "$POOLKIT_TEST_HUGE" ] || { echo POOLKIT_TEST_HUGE; verdict="  SKIPPED "; };;
  esac
  echo "[$verdict] $name (0 ms)"
  [ "$verdict" != "  FAILED  " ] || failed=1
done
"""

SANITIZER = """
echo "========= COMPUTE-SANITIZER"
while [ "${1#--}" != "$1" ]; do
  [ "$1" != --tool=racecheck ] || echo "========= Error: Race reported between Write and Read"
  shift
done
"$@"
echo "========= ERROR SUMMARY: 0 errors"
"""


class Bundle:
    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        for script in SCRIPTS.glob("gpu_*.py"):
            shutil.copy(script, folder)
        (folder / "commit").write_text("abc")
        self.add("poolkit_c_example", "echo 'cuda: pooled values'")
        for name in ("gpu_tests", "c_tests", "isolation"):
            self.add(f"poolkit_{name}", TEST_PROGRAM)

    def add(self, name, script):
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)

    def run(self, names, *options):
        output = self.folder / "output"
        path = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        done = subprocess.run(
            [sys.executable, self.folder / "gpu_check.py", f"--output={output}", *options],
            env={"NAMES": names, "PATH": path},
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.stdout == (output / "summary.md").read_text(), done.stderr
        return done.returncode, done.stdout


@pytest.fixture
def bundle(tmp_path):
    return Bundle(tmp_path)


def test_without_a_device_it_says_why_and_stops(bundle):
    bundle.add("poolkit_c_example", "echo 'cuda: skipped (poolkit_check_device: no driver)'")
    assert bundle.run("A") == (2, "# poolkit's GPU check\n\nNothing was checked: no driver\n")


def test_skipped_and_starved_tests_get_their_turn(bundle):
    stages = ["isolation", "tests", "huge", "long-tests"]
    status, text = bundle.run("A B Large Starves", "--tests=[AB]$|Large", "--stages", *stages)
    assert (status, text.count(": passed")) == (0, 4)
    assert "\n2 passed, 1 skipped\n\n## huge" in text
    assert "\n1 passed\n\n## long-tests" in text
    status, text = bundle.run("A Starves B", "--stages=tests", "--jobs=1")
    assert (status, text.splitlines()[-1]) == (0, "3 passed")


def test_one_failure_loses_no_other_result(bundle):
    options = ["--stages", "tests", "--jobs=1", "--seconds=8"]
    status, text = bundle.run("A Fails B Crashes C Hangs D", *options)
    assert status == 1
    assert "4 passed, 1 failed, 1 crashed, 1 stalled" in text
    assert "- Suite.Fails failed: it is wrong" in text


@pytest.mark.parametrize(("end", "word"), [("exit 134", "crashed"), ("sleep 600", "stalled")])
def test_a_process_that_ends_badly_after_its_tests_is_a_failure(bundle, end, word):
    bundle.add("poolkit_gpu_tests", TEST_PROGRAM + end)
    status, text = bundle.run("A B", "--stages=tests", "--jobs=1", "--seconds=4")
    assert status == 1
    assert f"2 passed\n- A process {word} outside a test" in text


def test_a_crash_of_the_example_is_not_blamed_on_the_sanitizer(bundle):
    bundle.add("compute-sanitizer", SANITIZER)
    bundle.add("poolkit_c_example", "echo 'cpu: pooled values'; exit 139")
    status, text = bundle.run("A", "--stages=sanitizer")
    assert status == 1
    assert "the C example fails even without it" in text


def test_a_stage_that_hangs_or_breaks_leaves_the_next_its_time(bundle):
    bundle.add("poolkit_c_tests", "sleep 600")
    status, text = bundle.run("A", "--stages", "isolation", "tests", "--seconds=6")
    assert status == 1
    assert "## isolation: failed" in text
    assert "## tests: passed" in text


def test_the_sanitizer_is_heard_tool_by_tool(bundle):
    bundle.add("compute-sanitizer", SANITIZER)
    status, text = bundle.run("EveryTailLength A", "--stages=sanitizer", "--jobs=1")
    assert status == 1
    # The sweep has a process of its own, and the stand-in reports once in each.
    assert "memcheck: 0 findings, 2 passed; racecheck: 2 findings" in text
    assert "- racecheck: Error: Race reported" in text


def test_a_sanitizer_that_refuses_the_device_is_no_pass(bundle):
    bundle.add("compute-sanitizer", "echo '========= Error: Device not supported.'")
    status, text = bundle.run("A", "--stages=sanitizer")
    assert status == 3
    assert "does not work here\n- Error: Device not supported." in text
