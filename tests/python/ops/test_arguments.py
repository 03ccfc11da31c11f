"""The forms that arguments may take, and the errors for those that they may not."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import poolkit

X = np.random.default_rng(0).standard_normal((2, 4, 6, 6)).astype(np.float32)
DY = np.ones((2, 4, 3, 3), np.float32)
POOLS = {
    "max_pool": (X,),
    "avg_pool": (X,),
    "max_pool_grad": (X, DY),
    "max_pool_grad_grad": (X, X),
    "avg_pool_grad": (X.shape, DY),
}


def call(op, **options):
    return getattr(poolkit, op)(*POOLS[op], **{"window": 2, "layout": "NCHW", **options})


@pytest.mark.parametrize(
    "options",
    [
        {"window": (3, 3), "strides": [2, 2], "padding": (1, 1)},
        {"window": [1, 1, 3, 3], "strides": [1, 1, 2, 2], "padding": [0, 0, 1, (1, 1)]},
        {"window": np.array([3, 3]), "strides": np.int8(2), "padding": np.ones((2, 2), int)},
        {"window": np.array(3), "strides": [2], "padding": "Same_Lower", "layout": "nchw"},
        {"window": 3, "strides": 2, "padding": 1, "ceil_mode": np.False_, "layout": "CNHL"},
    ],
)
def test_equivalent_spellings(options):
    assert_array_equal(
        call("max_pool", **options), call("max_pool", window=3, strides=2, padding=1)
    )


def test_flat_padding_is_per_axis_and_never_a_pair():
    plan = poolkit.plan("max_pool", X.shape, X.dtype, layout="NCHW", window=1, padding=(1, 2))
    assert plan.padding == ((0, 0), (0, 0), (1, 1), (2, 2))


def test_window_across_channels():
    expected = X.reshape(2, 2, 2, 6, 6).max(axis=2)
    assert_array_equal(call("max_pool", window=[1, 2, 1, 1]), expected, strict=True)


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "window for dimension 2 must be positive but is 0"),
        ({"strides": (1, -3)}, "strides for dimension 3 must be positive but is -3"),
        ({"strides": 0, "layout": "NHWC"}, "strides for dimension 1 must be positive but is 0"),
        ({"dilation": (0, 1, 1, 1)}, "dilation for dimension 0 must be positive but is 0"),
        ({"window": 2**31}, "window for dimension 2 must be at most 2147483647 but is 2147483648"),
        ({"strides": 2**63}, "strides must be within 64 bits but is 9223372036854775808"),
        ({"window": 10**5000}, "window must be within 64 bits"),
        ({"window": 2.0}, "window must be an integer but is 2.0"),
        ({"window": True}, "window must be an integer but is True"),
        ({"window": None}, "window must be an integer but is None"),
        ({"window": "22"}, "window must be an integer but is '22'"),
        ({"window": range(10**12)}, "window must be a short sequence of integers"),
        ({"strides": ()}, "strides must be an integer or one per axis but is ()"),
        ({"window": (2, 2, 2)}, "one per spatial axis (2) or one per tensor axis (4) but has 3"),
        ({"padding": -1}, "padding for dimension 2 must not be negative but is -1"),
        ({"padding": "full"}, "padding must be valid, same, same_lower or numbers but is 'full'"),
        ({"padding": [(1, 2, 3), 1]}, "padding must be an integer or a (before, after) pair"),
        ({"padding": []}, "padding must have 1 value"),
        ({"ceil_mode": "false"}, "ceil_mode must be True or False but is 'false'"),
        ({"layout": "NCHH"}, "and W, HW or DHW, but is 'NCHH'"),
        ({"layout": "NCH\u1e82"}, "and W, HW or DHW, but is 'NCH???'"),
        ({"layout": "HWC"}, "layout names 3 axes but the input has rank 4"),
        ({"layout": None}, "layout must be a string but is None"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_window_arguments(op, options, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: .*{re.escape(message)}"):
        call(op, **options)


@pytest.mark.parametrize("op", ["depth_to_space", "space_to_depth"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block": 0}, "block must be positive but is 0"),
        ({"block": 2**31}, "block must be at most 2147483647"),
        ({"block": (2, 2)}, "block must be an integer"),
        ({"block": 5}, "must be divisible by the block 5"),
        ({"mode": "RDC"}, "mode must be DCR or CRD but is 'RDC'"),
        ({"layout": "NDHW"}, "layout must have a channel axis"),
    ],
)
def test_bad_block_arguments(op, options, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: .*{re.escape(message)}"):
        getattr(poolkit, op)(X, **{"block": 2, "layout": "NCHW", **options})


def test_layout_is_required():
    with pytest.raises(TypeError, match="layout"):
        poolkit.max_pool(X, 2)


def test_a_wrong_dy_is_reported_before_a_vast_result_is_allocated():
    with pytest.raises(poolkit.InvalidArgumentError, match=r"dy must have shape \[1, 1, "):
        poolkit.avg_pool_grad((1, 1, 2**29, 2**29), DY, 2, layout="NCHW")


def test_a_vast_result_is_a_memory_error():
    with pytest.raises(MemoryError, match="max_pool"):
        poolkit.max_pool(X[:1, :1], 1, 1, 2**28, layout="NCHW")


def test_indices_out_of_range():
    indices = np.zeros(DY.shape, np.int32)
    indices[1, 2, 0, 1] = 36
    message = r"indices at \[1, 2, 0, 1\] must be in the range \[-1, 36\) but is 36"
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        call("max_pool_grad", indices=indices)
    assert call("max_pool_grad", indices=indices, check=False).sum() == DY.size - 1


def test_errors_survive_pickling():
    with pytest.raises(ValueError, match="positive") as caught:
        call("avg_pool", strides=0)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.dimension) == (
        poolkit.InvalidArgumentError,
        str(caught.value),
        2,
    )


EDGES = st.sampled_from([1, 2, 3, 0, -1, 2**31 - 1, 2**31, 2**63 - 1, -(2**63), 2**64])
PER_AXIS = EDGES | st.lists(EDGES, max_size=5)


@settings(max_examples=1500)
@given(
    op=st.sampled_from(list(POOLS)),
    shape=st.lists(st.integers(0, 4) | EDGES, min_size=3, max_size=3),
    options=st.fixed_dictionaries(
        {"window": PER_AXIS},
        optional={
            "strides": PER_AXIS,
            "dilation": PER_AXIS,
            "padding": st.sampled_from(["same", "same_lower"]) | PER_AXIS,
            "ceil_mode": st.booleans(),
        },
    ),
)
def test_any_arguments_give_a_plan_or_an_error(op, shape, options):
    try:
        plan = poolkit.plan(op, shape, "float16", layout="CHW", **options)
    except poolkit.InvalidArgumentError as error:
        named = error.op
    else:
        named = poolkit.plan_from_string(str(plan)).op
        assert min(plan.output_shape) >= 0
    assert named == op
