"""The examples in docstrings and in the manual are run."""

import doctest
from operator import attrgetter
from pathlib import Path

import pytest

import poolkit

ROOT = Path(__file__).parents[2]
FUNCTIONS = [name for name in poolkit.__all__ if name.islower() and "threads" not in name]


@pytest.mark.parametrize("name", [*FUNCTIONS, "slice", "Graph", "Graph.user_node", "Session"])
def test_docstring_example(name):
    (test,) = doctest.DocTestFinder(recurse=False).find(attrgetter(name)(poolkit), name)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/graphs.md"])
def test_manual_examples(page):
    text = (ROOT / page).read_text().replace("```", "")
    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    )
    assert (failed, attempted > 0) == (0, True)
