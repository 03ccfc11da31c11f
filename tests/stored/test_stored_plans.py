"""Problem strings and pickled plans from earlier releases still give the results that they gave.

tests/frameworks/with_torch/test_torch_stored.py does the same for the samples that need PyTorch.
"""

import json
import pickle
from pathlib import Path

import ml_dtypes  # noqa: F401
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolkit

V1 = Path(__file__).with_name("v1")
SAMPLES = list(map(json.loads, (V1 / "plans.jsonl").read_text().splitlines()))


def array_from(stored):
    if "bytes" in stored:
        flat = np.frombuffer(bytes.fromhex(stored["bytes"]), stored["dtype"])
    else:
        flat = np.array(stored["values"], stored["dtype"])
    return flat.reshape(stored["shape"])


@pytest.fixture(scope="module")
def pickled_plans():
    return pickle.loads((V1 / "plans.pickle").read_bytes())


@pytest.mark.parametrize("index", range(len(SAMPLES)), ids=[sample["typed"] for sample in SAMPLES])
def test_a_stored_plan_gives_its_results(pickled_plans, index):
    sample = SAMPLES[index]
    parsed = [poolkit.plan_from_string(sample[form]) for form in ("typed", "printed")]
    for plan in (*parsed, pickled_plans[index]):
        results = plan(*map(array_from, sample["inputs"]))
        results = results if isinstance(results, tuple) else (results,)
        for result, expected in zip(results, map(array_from, sample["outputs"]), strict=True):
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
            if expected.dtype == np.float32:
                # Another processor or kernel may add in another order.
                assert_allclose(result, expected, rtol=1e-5, atol=1e-5)
            else:
                assert_array_equal(result, expected)
