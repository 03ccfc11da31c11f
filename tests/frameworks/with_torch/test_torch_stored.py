"""Pickled modules and exported programs from earlier releases give the results that they gave."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import poolkit.torch as pt
from torch_cases import as_tuple, counting

V1 = Path(__file__).parents[2] / "stored" / "v1"
SCHEMAS = (V1 / "schemas.txt").read_text().splitlines()


def stored(prefix):
    with np.load(V1 / "pytorch_results.npz") as arrays:
        return tuple(
            torch.from_numpy(arrays[key]) for key in arrays if key.startswith(f"{prefix} ")
        )


def assert_as_stored(results, prefix):
    # Another processor or kernel may add in another order. Integers must be equal.
    torch.testing.assert_close(as_tuple(results), stored(prefix), rtol=1e-5, atol=1e-4)


def op_of(schema):
    return getattr(torch.ops.poolkit, schema.removeprefix("poolkit::").partition("(")[0]).default


def test_no_schema_has_changed():
    assert [str(op_of(schema)._schema) for schema in SCHEMAS] == SCHEMAS


@pytest.mark.parametrize("name", ["modules.pickle", "modules.pt"])
def test_pickled_modules(name):
    with (V1 / name).open("rb") as file:
        modules = torch.load(file, weights_only=False) if name.endswith("pt") else pickle.load(file)
    assert len(set(map(type, modules))) == 11
    inputs = stored("input")
    for index, module in enumerate(modules):
        takes_boxes = isinstance(module, (pt.RoiAlign, pt.CropAndResize))
        assert_as_stored(module(*inputs) if takes_boxes else module(inputs[0]), f"module {index}")


def test_an_exported_program_with_every_custom_op():
    program = torch.export.load(V1 / "program.pt2")
    calls = [node.target for node in program.graph.nodes if node.target in map(op_of, SCHEMAS)]
    assert set(calls) == set(map(op_of, SCHEMAS))
    with counting() as runs:
        assert_as_stored(program.module()(*stored("input")), "program")
    assert runs.total() == len(calls)
