"""The GPU bundle's conftest.py. pytest reports failures only at its end, which may never come."""

from typing import Any


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        print(f"\n{report.outcome.upper()} {report.nodeid}\n{report.longreprtext[-2000:]}")
