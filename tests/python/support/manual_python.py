"""Runs the Python of one page of the manual. As a program, it takes the page as its argument."""

import doctest
import inspect
import pkgutil
import re
import sys

import manual

KINDS = ("pycon", "python", "signatures")
# The manual states these once for all functions.
_COMMON_ARGUMENTS = ("self", "out", "check", "name")


def compiled(block):
    """With the page's line numbers."""
    return compile("\n" * (block.line - 1) + block.code, block.page, "exec")


def _run_session(block, names):
    parser = doctest.DocTestParser()
    test = parser.get_doctest(block.code, names, str(block), block.page, block.line - 1)
    failed, attempted = doctest.DocTestRunner().run(test, clear_globs=False)
    assert (failed, attempted > 0) == (0, True), block
    names.update(test.globs)


def _particular_arguments(function):
    return [
        (name, parameter.kind, parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in _COMMON_ARGUMENTS
    ]


def _check_signatures(block):
    owner = pkgutil.resolve_name(block.subject)
    for signature in re.split(r"\n+(?=\w)", block.code.strip()):
        name, shown = signature.partition("(")[0], {}
        exec(f"def {signature}: pass", shown)
        real = _particular_arguments(getattr(owner, name))
        assert _particular_arguments(shown[name]) == real, f"{block}: {name} takes {real}"


def run_page(page):
    """In order and with shared names, as a reader would type them."""
    names = {"__name__": "__main__"}
    for block in manual.blocks_of_kind(*KINDS):
        if block.page != page:
            continue
        if block.kind == "pycon":
            _run_session(block, names)
        elif block.kind == "python":
            exec(compiled(block), names)
        else:
            _check_signatures(block)


if __name__ == "__main__":
    run_page(sys.argv[1])
