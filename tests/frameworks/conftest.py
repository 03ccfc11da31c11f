"""Each folder runs in one process of its own, since the frameworks disturb one another."""

import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent

# Suites that run again on a GPU, or with oneDNN, are modules that tests in other folders import.
sys.path += map(str, HERE.glob("with_*"))
pytest.register_assert_rewrite(
    *(path.stem for path in HERE.rglob("*.py") if not path.stem.startswith(("test_", "conftest")))
)

# By default the processor decides whether oneDNN replaces TensorFlow's kernels, and the two differ.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

# ONNX Runtime reads this when it is imported, and would otherwise report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def poolkit_takes_every_pool(monkeypatch):
    """For tests on small arrays, whose pools the adapters would otherwise leave to XLA."""
    monkeypatch.setattr("poolkit._base.xla.is_faster", lambda *_, **__: False)
