"""python/poolkit/_core.pyi is what nanobind's stubgen makes of the binding.

It is committed so that mypy needs no build. With POOLKIT_PIN_SURFACE=1 this test writes it anew.
"""

import ast
import os
from pathlib import Path

from nanobind.stubgen import StubGen, load_pattern_file

from poolkit import _core

PYTHON = Path(__file__).parents[2] / "python"
HEADER = "# Generated from python/binding. tests/python/test_stub.py says how.\n\n"


def test_the_stub_is_current():
    patterns = load_pattern_file(str(PYTHON / "binding/stub_patterns.txt"))
    generator = StubGen(_core, patterns=patterns)
    generator.put(_core)
    stub, generated = PYTHON / "poolkit/_core.pyi", generator.get()
    if os.environ.get("POOLKIT_PIN_SURFACE") == "1":
        stub.write_text(HEADER + generated)
    # As code, so that another release of nanobind may space it differently.
    assert ast.unparse(ast.parse(stub.read_text())) == ast.unparse(ast.parse(generated))
