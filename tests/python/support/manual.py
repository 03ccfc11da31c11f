"""The manual's pages and their fenced blocks.

A block's kind is its language, unless a comment on the line above it gives another:

    <!-- excerpt: src/ops/plan.cc -->   It stands in that file. A line of `...` skips some text.
    <!-- signatures: poolkit -->        It lists functions of that module or class.
    <!-- needs: emulator -->            A C or C++ program that uses a CUDA device.
    <!-- needs: gpu -->                 Python that needs PyTorch and a real GPU.
    <!-- output -->                     What the C or C++ program above it prints.
    <!-- diagram -->                    Not code.
"""

import importlib.util
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[3]
# The build folder that `import poolkit` would use.
BUILD = Path(importlib.util.find_spec("poolkit").origin).parents[2]
ON_EMULATOR = {"LD_PRELOAD": str(BUILD / "tests/cuda/libpoolkit.so")}
needs_build = pytest.mark.skipif(
    not (BUILD / "CMakeCache.txt").exists(), reason="poolkit is not imported from a build folder"
)

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
# tests/frameworks/ runs the Python of these.
FRAMEWORK_PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("jax", "onnx", "scipy-and-xarray", "tensorflow", "torch")),
]

_FENCED = re.compile(
    r"^(?: *<!-- (?P<mark>\w+)(?:: (?P<subject>\S+))? -->\n+)?"
    r" *(?P<fence>`{3,}|~{3,})(?P<language>.*)\n(?P<code>(?:.*\n)*?) *(?P=fence)$",
    re.MULTILINE,
)


class Block(NamedTuple):
    page: str
    line: int
    """Where its code starts."""
    kind: str
    subject: str | None
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose_of(page):
    return _FENCED.sub("", text_of(page))


def _blocks_of(page):
    text = text_of(page)
    for found in _FENCED.finditer(text):
        mark, subject, language = found.group("mark", "subject", "language")
        kind = f"{language} on {subject}" if mark == "needs" else mark or language
        line = text.count("\n", 0, found.start("code")) + 1
        yield Block(page, line, kind, subject, textwrap.dedent(found["code"]))


BLOCKS = [block for page in PAGES for block in _blocks_of(page)]


def blocks_of_kind(*kinds):
    return [block for block in BLOCKS if block.kind in kinds]
