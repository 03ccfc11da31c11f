"""Runs a host's own tests from its installed package, with its adapter enabled.

As a program, it takes "scipy" or "xarray". It fails if a test fails that passes in stock, or if
poolkit served too few of them.
"""

import importlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import poolkit

# The modules, and how many of their tests must pass after a run of each op.
SUITES = {
    "scipy": (
        ["scipy.ndimage.tests.test_filters", "scipy.ndimage.tests.test_morphology"],
        {"window_filter": 1000},
    ),
    "xarray": (
        ["xarray.tests.test_rolling", "xarray.tests.test_coarsen"],
        {"rolling": 500, "window_filter": 50, "block_reduce": 50},
    ),
}


class Tally:
    """A plugin for pytest."""

    def __init__(self):
        self.passed, self.failed, self.served = 0, [], Counter()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        before = poolkit.stats()
        result = yield
        self.passed += 1
        self.served.update(list(poolkit.stats() - before))
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if report.failed:
            self.failed.append(f"{item.path}::{item.nodeid.partition('::')[2]}")
        return report


def serve_small_arrays_too(set_attribute):
    """The hosts' tests have tiny arrays, which stock would keep because it is as quick on them."""
    set_attribute(poolkit.scipy._lines, "MIN_FOR_EXTREMES", 0)
    set_attribute(poolkit.scipy._lines, "MIN_FOR_MEANS", 0)
    set_attribute(poolkit.scipy._binary, "MAX_ROW_PASSES", 10**9)


def main(host):
    modules, fewest = SUITES[host]
    serve_small_arrays_too(setattr)
    importlib.import_module(f"poolkit.{host}").enable()
    # Neither this project's settings nor its folder have a part in the run.
    Path("pytest.ini").touch()
    options = ["-c", "pytest.ini", "-q", "-p", "no:cacheprovider", "--disable-warnings"]
    tally = Tally()
    status = pytest.main([*options, "--pyargs", *modules], plugins=[tally])
    print(f"{tally.passed} tests passed. poolkit had a part in {dict(tally.served)}")
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(status)
    for test in tally.failed:
        command = [sys.executable, "-m", "pytest", *options, test]
        stock = subprocess.run(command, capture_output=True, check=False)
        if stock.returncode != pytest.ExitCode.TESTS_FAILED:
            sys.exit(f"stock does not fail {test}")
    if any(tally.served[op] < count for op, count in fewest.items()):
        sys.exit(f"poolkit should have a part in at least {fewest}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1])
