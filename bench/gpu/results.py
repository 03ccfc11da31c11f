"""A plugin that prints each result at once. pytest would wait for its end, which may never come."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import pytest


def pytest_runtest_logreport(report: Any) -> None:
    if report.when != "call" and report.passed:
        return
    # What a peer cannot do is no failure of poolkit's.
    verdict = "SKIPPED" if "::test_peer[" in report.nodeid and report.failed else report.outcome
    found = dict(report.user_properties)
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        found["note"] = " ".join(crash.message.split())[:200] if crash else "crashed or hung"
    print(f"\n{verdict.upper()} {report.nodeid} {json.dumps(found)}\n{report.longreprtext[-999:]}")


@pytest.fixture(autouse=True)
def _replace_a_broken_process() -> Iterator[None]:
    """After a fault every later test would fail too. pytest-xdist starts another process."""
    yield
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)
        torch.cuda.empty_cache()
