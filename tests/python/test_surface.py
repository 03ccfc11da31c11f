"""No name or signature of the package, and no flag of the command, changes unnoticed."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import poolkit
import poolkit.onnx
import surface
from poolkit.cli._parser import parsers

ONLY_RETURNED = ("CudaTensor", "ExplainedNode", "Explanation", "Plan", "SessionStatistics", "Value")


def test_nothing_that_is_pinned_has_changed():
    lines = [
        *surface.of_module(poolkit, ["slice", "__version__"], ONLY_RETURNED),
        *surface.of_module(poolkit.onnx, only_returned=["CustomNode"]),
        *surface.of_parser(parsers()[0]),
    ]
    surface.check(lines, Path(__file__).with_name("surface.txt"))


def lines_of(**functions):
    return surface.of_module(SimpleNamespace(__name__="m", __all__=list(functions), **functions))


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    monkeypatch.delenv("POOLKIT_PIN_SURFACE", raising=False)
    path = tmp_path / "surface.txt"
    path.write_text("\n".join(lines_of(f=lambda a, b=1, *, c=2: None)))
    return path


def test_additions_pass(pinned):
    surface.check(lines_of(f=lambda a, b=1, d=3, *, e=4, c=2: None, g=lambda: None), pinned)


@pytest.mark.parametrize(
    "functions",
    [
        {"g": lambda a, b=1, *, c=2: None},
        {"f": lambda x, b=1, *, c=2: None},
        {"f": lambda a, b=0, *, c=2: None},
        {"f": lambda a, d=3, b=1, *, c=2: None},
        {"f": lambda a, *, b=1, c=2: None},
        {"f": lambda a, /, b=1, *, c=2: None},
        {"f": lambda a, b=1: None},
        {"f": lambda a, b=1, *, c=2, d: None},
    ],
)
def test_a_break_fails(pinned, functions):
    with pytest.raises(AssertionError, match="no longer hold"):
        surface.check(lines_of(**functions), pinned)
