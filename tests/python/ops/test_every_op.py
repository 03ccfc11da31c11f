"""What holds for all ops: values, kinds, orders, `out`, plans, empty axes and wrong arrays."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from array_forms import Tensor
from poolkit import _core
from samples import SAMPLES, call, data_of, ops_with, plan_of

every_op = pytest.mark.parametrize("op", SAMPLES)


def test_every_op_of_the_library_has_a_function_and_a_sample():
    assert list(SAMPLES) == list(_core.ops)
    assert set(SAMPLES) <= set(poolkit.__all__)


@every_op
def test_known_values(op):
    assert_array_equal(call(op), SAMPLES[op].expected, strict=True)


@every_op
def test_the_result_is_of_the_inputs_kind(op):
    result = call(op, **{name: Tensor(array) for name, array in data_of(op).items()})
    assert_array_equal(result.data, SAMPLES[op].expected, strict=True)


@every_op
def test_byte_swapped_inputs(op):
    arrays, _, expected, _ = SAMPLES[op]
    result = call(op, **{name: a.astype(a.dtype.newbyteorder()) for name, a in arrays.items()})
    assert_array_equal(result, expected)
    assert result.dtype.isnative == (not _core.ops[op].moves_bits)


@every_op
def test_only_ops_that_move_bits_take_any_dtype(op):
    opaque = {name: array.astype("f4").view("S4") for name, array in data_of(op).items()}
    if _core.ops[op].moves_bits:
        assert_array_equal(call(op, **opaque), SAMPLES[op].expected.view("S4"), strict=True)
    else:
        with pytest.raises(poolkit.UnsupportedError, match=rf"^{op}: .* but is \|S4$"):
            call(op, **opaque)


@every_op
def test_out(op):
    expected = SAMPLES[op].expected
    out = np.flip(np.ones_like(expected, order="F"))
    assert call(op, out=out) is out
    assert_array_equal(out, expected)
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: out must have shape"):
        call(op, out=out[..., None])
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: out must have dtype"):
        call(op, out=out.astype(np.int8))


@every_op
def test_a_plan_does_what_the_function_does(op):
    arrays, _, expected, _ = SAMPLES[op]
    plan = pickle.loads(pickle.dumps(plan_of(op)))
    assert str(plan) == str(plan_of(op))
    assert plan.output_shape == ((None, 4) if op == "where" else expected.shape)
    assert [(name, shape) for name, _, shape in plan.inputs] == [
        (name, array.shape) for name, array in arrays.items()
    ]
    assert_array_equal(plan(*arrays.values()), expected, strict=True)
    assert_array_equal(plan(*arrays.values(), out=np.ones_like(expected)), expected)


def defaults_of(op):
    """A filter's `dtype` is its plan's `result_dtype`."""
    parameters = inspect.signature(getattr(poolkit, op)).parameters.values()
    return {"result_dtype" if p.name == "dtype" else p.name: p.default for p in parameters}


@every_op
def test_an_unknown_option_is_answered_with_those_of_the_function(op):
    others = {*SAMPLES[op].arrays, "input_shape", "indices", "check", "out", "name"}
    expected = set(defaults_of(op)) - others
    with pytest.raises(poolkit.InvalidArgumentError, match="colour is not") as keyword:
        poolkit.plan(op, (), "float32", colour=1)
    assert set(str(keyword.value).partition("which are ")[2].replace(",", "").split()) == expected
    with pytest.raises(poolkit.InvalidArgumentError, match="key must be one of") as key:
        poolkit.plan_from_string(f"{op} colour=1")
    assert set(str(key.value).partition("dtype, ")[2].split(", ")[:-1]) == expected


@every_op
def test_a_plan_has_the_defaults_of_the_function(op):
    defaults = {name: defaults_of(op)[name] for name in _core.ops[op].options}
    plan = plan_of(op)
    *_, other_shape, _ = _core.parse(str(plan))
    options = {**defaults, **SAMPLES[op].options, "other_shape": other_shape}
    assert str(poolkit.plan(op, plan.input_shape, plan.dtype, **options)) == str(plan)


@every_op
@pytest.mark.parametrize("axis", [0, 1], ids=["no samples", "no channels"])
def test_an_empty_axis(op, axis):
    def emptied(array):
        return array.take([], axis)

    arrays, _, expected, input_shape = SAMPLES[op]
    changes = {name: emptied(array) for name, array in arrays.items() if array.ndim == 4}
    if input_shape:
        changes["input_shape"] = emptied(np.empty(input_shape)).shape
    if "boxes" in arrays and axis == 0:
        changes.update(boxes=[], box_indices=[])
    if op == "crop_and_resize_grad_boxes" and axis == 1:
        expected = np.zeros_like(expected)
    else:
        expected = expected[:0] if op == "where" else emptied(expected)
    assert_array_equal(call(op, **changes), expected, strict=True)


@pytest.mark.parametrize("op", [op for op in ops_with("layout") if "grad_boxes" not in op])
def test_a_result_is_channels_last_if_its_inputs_are(op):
    def widened(array):
        array = array.repeat(2, 0)
        if array.ndim != 4:
            return array
        return np.ascontiguousarray(array.repeat(3, 1).transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)

    arrays, _, _, input_shape = SAMPLES[op]
    changes = {name: widened(array) for name, array in arrays.items()}
    if input_shape:
        changes["input_shape"] = (2, 3, *input_shape[2:])
    result = call(op, **changes)
    row_major = {name: np.array(value, order="C") for name, value in changes.items()}
    assert_array_equal(result, call(op, **row_major))
    # A plane of one element has no order to pass on.
    assert result.transpose(0, 2, 3, 1).flags.c_contiguous or op == "global_avg_pool_grad"


LATER_ARRAYS = [(op, name) for op, sample in SAMPLES.items() for name in list(sample.arrays)[1:]]


@pytest.mark.parametrize(("op", "name"), LATER_ARRAYS)
def test_an_array_of_the_wrong_dtype(op, name):
    message = f"^{op}: {name} must have dtype .* but has dtype int8"
    # In the mode "avg", x is only a shape and dy sets the dtype.
    options = {"mode": "max"} if op == "roi_align_grad" else {}
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        call(op, **{name: SAMPLES[op].arrays[name].astype(np.int8)}, **options)


@pytest.mark.parametrize(("op", "name"), [pair for pair in LATER_ARRAYS if pair[0] != "gather"])
def test_an_array_of_the_wrong_shape(op, name):
    array = SAMPLES[op].arrays[name]
    with pytest.raises(poolkit.InvalidArgumentError, match=rf"^{op}: .*\b{name}\b"):
        call(op, **{name: np.zeros((*array.shape[:-1], 5), array.dtype)})


@pytest.mark.parametrize(("op", "name"), [(op, n) for op in SAMPLES for n in SAMPLES[op].arrays])
def test_an_argument_that_is_no_array(op, name):
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: {name} must offer DLPack"):
        call(op, **{name: "text"})
