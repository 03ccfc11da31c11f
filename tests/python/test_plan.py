"""Plans, problem strings and the verbose log."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit

X = np.random.default_rng(0).standard_normal((2, 8, 6, 4))
POOL = {"layout": "NHWC", "window": 3, "strides": 2, "padding": "same"}


def test_a_plan_describes_itself():
    plan = poolkit.plan("avg_pool_grad", X.shape, np.float64, **POOL)
    assert (plan.op, plan.dtype) == ("avg_pool_grad", "float64")
    assert (plan.input_shape, plan.forward_shape, plan.output_shape) == (
        X.shape,
        (2, 4, 3, 4),
        X.shape,
    )
    assert plan.padding == ((0, 0), (0, 1), (0, 1), (0, 0))
    assert plan.kernel in ("direct", "rows")
    assert (
        str(plan)
        == "avg_pool_grad shape=2,8,6,4 dtype=float64 layout=NHWC window=3 strides=2 padding=same"
    )


def test_a_plan_keeps_its_options_when_pickled():
    block = {"layout": "NHWC", "block": 2, "mode": "CRD"}
    for op, options in [("avg_pool", {**POOL, "divisor": 2}), ("depth_to_space", block)]:
        plan = pickle.loads(pickle.dumps(poolkit.plan(op, X.shape, X.dtype, **options)))
        assert_array_equal(plan(X), getattr(poolkit, op)(X, **options), strict=True)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ((X[:1],), {}, r"x must have shape \[2, 8, 6, 4\] but has shape \[1, 8, 6, 4\]"),
        ((X.astype("f4"),), {}, "x must have dtype float64 but has dtype float32"),
        ((X, X), {}, r"arrays must be \(x\) but 2 were given"),
        ((X,), {"indices": X}, "indices apply only to max_pool_grad"),
    ],
)
def test_a_plan_checks_its_arrays(arrays, options, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        poolkit.plan("max_pool", X.shape, X.dtype, **POOL)(*arrays, **options)


@pytest.mark.parametrize(
    ("op", "dtype", "options", "message"),
    [
        ("maxpool", "f32", POOL, "op must be one of max_pool"),
        ("max_pool", "float", POOL, "dtype must be a type such as float32 but is 'float'"),
        ("max_pool", None, POOL, "dtype must be a type such as float32 but is None"),
        ("max_pool", "f32", {"layout": "NHWC"}, "window is required"),
        ("max_pool", "f32", {**POOL, "stride": 2}, "stride is not one of its options"),
        ("max_pool", "f32", {**POOL, "divisor": 2}, "divisor applies only to averages"),
    ],
)
def test_bad_plans(op, dtype, options, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        poolkit.plan(op, X.shape, dtype, **options)


@pytest.mark.parametrize("mode", ["max", "onnx_max"])
def test_a_plan_says_why_a_shape_will_not_do_for_x(mode):
    options = {"layout": "NHW", "output_size": 1, "aligned": True, "mode": mode}
    plan = poolkit.plan("roi_align_grad", (1, 2, 2), "float64", other_shape=(1, 4), **options)
    with pytest.raises(poolkit.InvalidArgumentError, match=f'mode "{mode}" needs its values'):
        plan((1, 2, 2), np.ones((1, 1, 1)), [[0, 0, 2, 2]], 0)


def test_planning_needs_no_memory_for_the_tensor():
    plan = poolkit.plan("max_pool", (2**20, 2**10, 2**10, 2**10), "float32", **POOL)
    assert plan.output_shape == (2**20, 2**9, 2**9, 2**10)


@pytest.mark.parametrize(("verbose", "lines"), [("1", 2), ("0", 0)])
def test_the_verbose_log_can_be_replayed(verbose, lines):
    script = (
        "import numpy as np, poolkit\n"
        "poolkit.avg_pool(np.zeros((5, 7)), 2, 1, [(0, 1), 2], layout='HW', ceil_mode=True)\n"
        "try: poolkit.max_pool(np.zeros(3), 0, layout='W')\n"
        "except ValueError: pass"
    )
    environment = {**os.environ, "POOLKIT_VERBOSE": verbose}
    log = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    ).stderr.splitlines()
    assert len(log) == lines
    if log:
        plan = poolkit.plan_from_string(log[0])
        assert plan.output_shape == (5, 10)
        assert log[0] == f"{plan}  # poolkit kernel: {plan.kernel}"
        with pytest.raises(poolkit.InvalidArgumentError, match="window for dimension 0"):
            poolkit.plan_from_string(log[1])
