"""These tests run in the process that ../test_cuda.py starts, on the emulated library."""

import sys

import pytest
import runtime
import stand_ins

import poolkit


@pytest.fixture(autouse=True)
def _libraries(monkeypatch):
    """Each on a new stream of its own."""
    for name, module in stand_ins.MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    for kind in stand_ins.KINDS:
        kind.stream = runtime.new_stream()
    yield
    runtime.finish_all()
    poolkit.release_inputs()
