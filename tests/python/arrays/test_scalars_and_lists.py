"""Python scalars in comparisons, and plain ints and lists as indices and boxes."""

import math
import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import poolkit
from samples import ARGMAX, DY, SAMPLES, X, call, ops_with, plan_of

BFLOAT16 = ml_dtypes.bfloat16


@pytest.mark.parametrize("dtype", [BFLOAT16, *"efd", *"bhiq", *"BHIQ", bool, ">i4"])
@pytest.mark.parametrize("one", [1, 1.0, True, 1 + 0j])
def test_a_scalar_takes_the_other_dtype(dtype, one):
    x = np.array([0, 1], dtype)
    assert poolkit.equal(x, one).tolist() == [False, True]
    assert poolkit.greater(one, x).tolist() == [True, False]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        *((dtype, 0.1) for dtype in (BFLOAT16, *"efd")),
        *((dtype, -math.inf) for dtype in (BFLOAT16, *"efd")),
        ("c8", 0.1 - 2j),
        ("i8", -(2**63)),
        ("u8", 2**64 - 1),
        ("f2", 65519),
        ("f4", 2**100),
    ],
)
def test_a_scalar_equals_its_own_array(dtype, value):
    stored = float(value) if dtype == "f4" else value
    assert poolkit.equal(np.array([stored, 0], dtype), value).tolist() == [True, False]


@given(st.floats(width=32, allow_nan=False))
def test_bfloat16_scalars_round_as_ml_dtypes_does(value):
    with np.errstate(over="ignore"):
        rounded = np.float32(value).astype(BFLOAT16)
    assume((rounded == 0) == (value == 0) and math.isinf(rounded) == math.isinf(value))
    assert poolkit.equal(rounded, value)


def test_a_bfloat16_scalar_is_rounded_only_once():
    assert poolkit.equal(BFLOAT16(1 + 2**-7), 1 + 2**-8 + 2**-40)


@pytest.mark.parametrize("dtype", [BFLOAT16, *"efd"])
def test_a_nan_scalar(dtype):
    x = np.array([0, math.inf, math.nan], dtype)
    assert not poolkit.equal(x, math.nan).any()
    assert not poolkit.greater(math.nan, x).any()


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        *(("u1", value) for value in (300, -1, 0.5, math.nan, math.inf, 1j)),
        ("i8", 2**63),
        ("i8", 2.0**63),
        ("u8", 2**64),
        ("bool", 2),
        ("f2", 65520),
        ("f4", 1e-50),
        ("f4", 1j),
        ("f8", 10**400),
        ("c8", 1e39j),
        (BFLOAT16, 3.4e38),
        (BFLOAT16, 1.797e308),
        (BFLOAT16, 1e-42),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_scalar_that_the_dtype_cannot_hold(dtype, value):
    x = np.zeros(2, dtype)
    message = f"must be a value that {x.dtype} can hold but is {str(value)[:10]}"
    with pytest.raises(poolkit.InvalidArgumentError, match=re.escape(f"equal: b {message}")):
        poolkit.equal(x, value)
    with pytest.raises(poolkit.InvalidArgumentError, match=re.escape(f"equal: a {message}")):
        poolkit.equal(value, x)


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        ("equal", 1, 1.0, True),
        ("equal", 1j, 1, False),
        ("equal", 2**62 + 1, 2**62, False),
        ("greater", 0.5, 0, True),
        ("greater", 2**64 - 1, 2**64 - 2, True),
        ("greater", True, False, True),
        ("greater", np.float32(2), 3, False),
        ("greater", np.array(3, np.int8), np.int8(2), True),
        ("logical_and", True, 1, True),
        ("logical_and", np.True_, False, False),
    ],
)
def test_two_scalars(op, a, b, expected):
    assert_array_equal(getattr(poolkit, op)(a, b), np.array(expected), strict=True)


def test_numpy_scalars_are_not_promoted():
    with pytest.raises(poolkit.InvalidArgumentError, match="b must have dtype float32"):
        poolkit.greater(X, np.float64(2))


@pytest.mark.parametrize(
    ("op", "arguments"),
    [("greater", (X.astype("c8"), 1)), ("logical_and", (X, True)), ("where", (X,))],
)
def test_a_dtype_without_that_operation(op, arguments):
    with pytest.raises(poolkit.UnsupportedError, match=f"^{op}: "):
        getattr(poolkit, op)(*arguments)


@pytest.mark.parametrize("truth", [False, True, np.True_])
def test_where_of_rank_zero(truth):
    expected = np.zeros((int(truth), 0), np.int64)
    assert_array_equal(poolkit.where(truth), expected, strict=True)
    plan = poolkit.plan_from_string(str(poolkit.plan("where", (), bool)))
    assert plan.output_shape == (None, 0)
    assert_array_equal(plan(truth), expected, strict=True)


def test_where_checks_the_count_of_its_out():
    with pytest.raises(poolkit.InvalidArgumentError, match=r"^where: out"):
        call("where", out=np.zeros((3, 4), np.int64))


def test_a_plan_takes_scalars_and_lists():
    assert_array_equal(plan_of("greater")(X, 2), SAMPLES["greater"].expected)
    assert_array_equal(plan_of("gather")(X, [3, 0]), SAMPLES["gather"].expected)
    assert_array_equal(plan_of("max_unpool")(DY, indices=ARGMAX), SAMPLES["max_unpool"].expected)
    assert_array_equal(plan_of("roi_align")(X, [[0, 0, 4, 2]], 0), SAMPLES["roi_align"].expected)


@pytest.mark.parametrize("indices", [2, np.int32(2), [], [[]], [[1], [0]], (2, 2), range(3)])
@pytest.mark.parametrize("shape", [(3,), (3, 2)])
def test_gather_takes_ints_and_lists(indices, shape):
    x = np.arange(math.prod(shape)).reshape(shape)
    expected = np.asarray(x[np.array(indices, np.int64)])
    assert_array_equal(poolkit.gather(x, indices), expected, strict=True)


@pytest.mark.parametrize("indices", [True, 1.0, [0.5], [[0], []], ["0"], 2**63, [-1, 2**63], 2**99])
def test_indices_that_are_not_integers(indices):
    with pytest.raises(
        poolkit.InvalidArgumentError, match=r"^gather: indices must be an array, or"
    ):
        poolkit.gather(X, indices)


@pytest.mark.parametrize("op", ops_with("indices"))
@pytest.mark.parametrize("index", [-2, 8])
def test_an_index_out_of_range(op, index):
    indices = np.full_like(SAMPLES[op].arrays["indices"], index).tolist()
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: indices .* but is {index}"):
        call(op, indices=indices)
    assert not call(op, indices=indices, check=False).any()


@pytest.mark.parametrize("op", ops_with("boxes"))
def test_boxes_as_lists_and_of_any_floating_type(op):
    boxes = SAMPLES[op].arrays["boxes"]
    for form in (
        boxes.tolist(),
        [boxes[0].astype(int)],
        boxes.astype("f2"),
        boxes.astype(BFLOAT16),
    ):
        for samples in ([0], 0, np.int32(0)):
            result = call(op, boxes=form, box_indices=samples)
            assert_array_equal(result, SAMPLES[op].expected, strict=True)


def test_one_int_is_the_sample_of_every_box():
    result = call("roi_align", x=np.concatenate([-X, X]), boxes=[[0, 0, 4, 2]] * 3, box_indices=1)
    assert_array_equal(result, SAMPLES["roi_align"].expected.repeat(3, 0))


def test_no_boxes_give_an_empty_batch_and_a_zero_gradient():
    nothing = {"boxes": [], "box_indices": []}
    y = call("roi_align", **nothing)
    assert y.shape == (0, 1, 1, 2)
    assert_array_equal(call("roi_align_grad", dy=y, **nothing), np.zeros_like(X), strict=True)


@pytest.mark.parametrize("op", ops_with("boxes"))
@pytest.mark.parametrize("bad", [{"box_indices": [1]}, {"boxes": [[0, 0, math.nan, 1]]}])
def test_a_bad_box(op, bad):
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: {next(iter(bad))} "):
        call(op, **bad)
    assert not call(op, **bad, check=False).any()


@pytest.mark.parametrize("boxes", [[[0, 0, 1], [0]], [["0"] * 4], [0, 0, 1, 1], [[1j] * 4], 1])
def test_lists_that_are_not_boxes(boxes):
    with pytest.raises(poolkit.InvalidArgumentError, match=r"^crop_and_resize: boxes must"):
        call("crop_and_resize", boxes=boxes)


@pytest.mark.parametrize(
    ("op", "name", "value"),
    [
        ("gather", "indices", range(2**56)),
        ("max_unpool", "indices", [range(2**56)]),
        ("roi_align", "box_indices", range(2**56)),
        ("roi_align", "boxes", [range(2**56)]),
        ("gather", "indices", np.broadcast_to(np.zeros((), ">i8"), 2**56)),
        ("gather", "x", np.broadcast_to(np.zeros(9, np.uint8)[1:].view(np.int64), 2**56)),
    ],
)
def test_an_argument_too_large_to_copy(op, name, value):
    with pytest.raises(MemoryError, match=f"^{op}: out of memory for a copy of {name}$"):
        call(op, **{name: value})


@pytest.mark.parametrize("dtype", ["M8[s]", "S1", ml_dtypes.float8_e5m2])
def test_an_error_names_the_dtype_as_the_caller_knows_it(dtype):
    odd = np.zeros(2, dtype)
    name = re.escape(str(odd.dtype))
    for pair in ((odd, odd), (odd, 1), (1, odd)):
        with pytest.raises(poolkit.UnsupportedError, match=f"^equal: dtype .* but is {name}$"):
            poolkit.equal(*pair)
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^gather: indices .* dtype {name}$"):
        poolkit.gather(X, odd)
