"""The package's layers: what each module may import."""

import ast
import graphlib
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
SOURCE = TESTS.parents[1] / "python"

# A part imports only from itself and from earlier rows.
LAYERS = [
    {"_core"},
    {"_base"},
    {"_cuda"},
    {"_arrays"},
    {"_dispatch"},
    {"_ops"},
    {"_plan", "_graph"},
    {""},  # The public names, in __init__.py.
    {"cli", "jax", "onnx", "scipy", "tensorflow", "torch", "xarray"},
    {"__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}

FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (SOURCE / "poolkit").rglob("*.py")
}
MODULES = {*FILES, "poolkit._core"}


def part_of(module):
    return f"{module}.".split(".")[1]


def imports_in(module, tree):
    """poolkit's modules that are imported anywhere in `tree`, also in functions or for types."""
    package = FILES[module].parent.relative_to(SOURCE).parts
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from MODULES.intersection(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            base = ".".join(filter(None, (*start, node.module)))
            for alias in node.names:
                name = f"{base}.{alias.name}"
                yield from MODULES.intersection([name if name in MODULES else base])


IMPORTS = {
    module: set(imports_in(module, ast.parse(path.read_text()))) for module, path in FILES.items()
}
# __init__.py names the adapters for type checkers, and loads one only when it is asked for.
IMPORTS["poolkit"] -= {
    f"poolkit.{name}" for name in ("jax", "onnx", "scipy", "tensorflow", "torch", "xarray")
}


def test_imports_point_down():
    assert "poolkit._dispatch" in IMPORTS["poolkit._ops.pool"]
    upward = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        if part_of(other) != part_of(module) and LEVEL[part_of(other)] >= LEVEL[part_of(module)]
    ]
    assert upward == []


def test_there_is_no_cycle():
    try:
        graphlib.TopologicalSorter(IMPORTS).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))
