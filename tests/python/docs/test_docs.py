"""The Python in docstrings and in the manual is run, and no block of the manual is left out."""

import doctest
import inspect
import re
from operator import attrgetter

import pytest

import manual
import manual_python
import poolkit
import samples

FUNCTIONS = [name for name in poolkit.__all__ if name.islower() and "threads" not in name]
PYTHON_PAGES = {block.page for block in manual.blocks_of_kind(*manual_python.KINDS)}

CHECKED_KINDS = {
    *manual_python.KINDS,
    "python on gpu",  # Run by tests/frameworks/with_several, if there is one.
    *("c", "cpp", "c on emulator", "cpp on emulator", "output"),  # test_docs_programs.py
    *("sh", "console"),  # test_docs_commands.py
    "excerpt",  # test_docs_references.py
}


@pytest.mark.parametrize("name", [*FUNCTIONS, "slice", "Graph", "Graph.user_node", "Session"])
def test_docstring_example(name):
    (test,) = doctest.DocTestFinder(recurse=False).find(attrgetter(name)(poolkit), name)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 0) == (0, True)


def test_the_op_reference_has_every_op_with_its_signature():
    """A `...` stands for arguments that the page gives once for several ops."""
    shown = dict(
        re.findall(r"^\| `(\w+)\((.*?)\)` \|", manual.prose_of("docs/ops.md"), re.MULTILINE)
    )
    assert shown.keys() == samples.SAMPLES.keys()
    for name, arguments in shown.items():
        parameters = inspect.signature(getattr(poolkit, name)).parameters.values()
        real = ", ".join(
            each.name if each.default is each.empty else f"{each.name}={each.default!r}"
            for each in parameters
            if each.name not in ("out", "name", "check")
        )
        pattern = re.escape(arguments.replace('"', "'").replace("*, ", ""))
        assert re.fullmatch(pattern.replace(re.escape("..."), ".+"), real), name


@pytest.mark.parametrize("page", manual.PAGES)
def test_every_block_but_a_diagram_is_of_a_kind_that_is_checked(page):
    """manual.py says how to mark a block."""
    kinds = {str(block): block.kind for block in manual.BLOCKS if block.page == page}
    assert {at: kind for at, kind in kinds.items() if kind not in {*CHECKED_KINDS, "diagram"}} == {}
    assert "```" not in manual.prose_of(page), "a block is not closed"


@pytest.mark.parametrize("page", sorted(PYTHON_PAGES - set(manual.FRAMEWORK_PAGES)))
def test_python_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual_python.run_page(page)


@pytest.mark.parametrize("block", manual.blocks_of_kind("python on gpu"), ids=str)
def test_python_for_a_gpu_compiles(block):
    assert "poolkit" in manual_python.compiled(block).co_names
