"""Bad arguments: those that stock refuses, and those that it accepts, aborts on or hangs on."""

import re
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from tensorflow_stock import ONEDNN, on_stock, runs

LARGEST = 2**31 - 1
TENSORS = {"input", "value", "orig_input", "orig_output", "grad", "grads", "image"}


def pool(rank, **tensors):
    window = [1, *[2] * rank, 1]
    return {"ksize": window, "strides": window, "padding": "VALID", **tensors}


X, Y, X3, Y3 = (2, 4, 4, 4), (2, 2, 2, 4), (2, 4, 4, 4, 4), (2, 2, 2, 2, 4)
BOXES = {"boxes": [[0.0, 0, 1, 1]], "box_ind": [1]}
# Good arguments for each op. A tuple under a name in TENSORS is the shape of ones.
GOOD = {
    **{op: pool(2, input=X) for op in ("MaxPool", "MaxPoolV2", "MaxPoolWithArgmax")},
    **{op: pool(3, input=X3) for op in ("MaxPool3D", "AvgPool3D")},
    **{f"MaxPoolGrad{v}": pool(2, orig_input=X, orig_output=Y, grad=Y) for v in ("", "V2")},
    **{f"MaxPoolGradGrad{v}": pool(2, orig_input=X, orig_output=Y, grad=X) for v in ("", "V2")},
    "MaxPool3DGrad": pool(3, orig_input=X3, orig_output=Y3, grad=Y3),
    "MaxPool3DGradGrad": pool(3, orig_input=X3, orig_output=Y3, grad=X3),
    "MaxPoolGradWithArgmax": pool(2, input=X, grad=Y, argmax=np.zeros(Y, np.int64)),
    "AvgPool": pool(2, value=X),
    "AvgPoolGrad": pool(2, orig_input_shape=X, grad=Y),
    "AvgPool3DGrad": pool(3, orig_input_shape=X3, grad=Y3),
    **{op: {"input": X, "block_size": 2} for op in ("DepthToSpace", "SpaceToDepth")},
    "CropAndResize": {"image": X, "crop_size": [2, 2], **BOXES},
    "CropAndResizeGradImage": {"grads": (1, 2, 2, 4), "image_size": X, "T": tf.float32, **BOXES},
    "CropAndResizeGradBoxes": {"grads": (1, 2, 2, 4), "image": X, **BOXES},
}
POOLS = [op for op in GOOD if "Pool" in op]
CROPS = [op for op in GOOD if "Crop" in op]


def call(op, **changes):
    arguments = GOOD[op] | changes
    for name in TENSORS & arguments.keys():
        if isinstance(arguments[name], tuple):
            arguments[name] = np.ones(arguments[name], np.float32)
    return getattr(tf.raw_ops, op)(**arguments)


def replaced(values, index, value):
    return type(values)([*values[:index], value, *values[index + 1 :]])


def explicit(*padding):
    return {"padding": "EXPLICIT", "explicit_paddings": padding}


def window_faults(op):
    good = GOOD[op]
    window = good["ksize"]
    rank = len(window)
    shape_name = next(name for name in good if "input" in name or name == "value")
    for name in ("ksize", "strides"):
        yield {name: [*window, 1, 1]}
        yield {name: replaced(window, 0, 2)}
        if "V2" not in op and not (ONEDNN and op in ("MaxPool", "MaxPool3D")):
            yield {name: replaced(window, 1, 2**31)}
    yield {"ksize": replaced(window, rank - 1, 2)}
    yield {"strides": replaced(window, 2, 0)}
    yield {"ksize": [1, *[7, 9, 11][: rank - 2], 1]}
    for name in (TENSORS | {shape_name}) & good.keys():
        yield {name: good[name][1:]}
        yield {name: (*good[name], 1)}
        if "MaxPool" in op and name in ("orig_output", "grad"):
            yield {name: replaced(good[name], 1, 3)}
    if "Grad" not in op or op in ("MaxPoolGradWithArgmax", "AvgPool3DGrad"):
        yield {"ksize": replaced(window, 1, -3)}


def other_faults():
    depthwise = {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2]}
    for op in ("MaxPool", "MaxPoolV2", "MaxPoolWithArgmax"):
        yield op, {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3]}
        yield op, {**depthwise, "strides": [1, 1, 1, 1]}
    for op in ("MaxPool", "MaxPoolGrad"):
        yield op, explicit(0, 0, 1, 1)
        for index, padding in [(0, 1), (7, 1), (2, -1), (2, 2), (3, 2), (4, 2), (5, 2)]:
            yield op, explicit(*replaced([0] * 8, index, padding))
    yield "MaxPool", depthwise | explicit(*[0] * 8)
    yield "MaxPool", {"input": (1, 1, 4, 4, 4), "data_format": "NCHW_VECT_C", **explicit(*[0] * 8)}
    yield "MaxPoolWithArgmax", {"input": (0, 4, 4, 4)}
    yield "MaxPoolGradWithArgmax", {"argmax": np.zeros(X, np.int64)}
    empty = {"orig_input": (0, *X3[1:]), "orig_output": (0, *Y3[1:]), "grad": (0, *X3[1:])}
    yield "MaxPool3DGradGrad", empty
    for op, x, y in (("AvgPoolGrad", X, Y), ("AvgPool3DGrad", X3, Y3)):
        yield op, {"orig_input_shape": [x]}
        yield op, {"orig_input_shape": replaced(x, 1, -4)}
        yield op, {"orig_input_shape": [2**30] * len(x)}
        yield op, {"grad": replaced(y, 0, 99)}
    yield "AvgPoolGrad", {"grad": (2, 2, 9, 4)}
    unit = {"ksize": [1, 1, 1, 1], "strides": [1, 1, 1, 2]}
    yield "AvgPoolGrad", {"orig_input_shape": [1, 1, 3, 1], "grad": (3, 1, 3, 1), **unit}
    if ONEDNN:
        yield "MaxPool", {"ksize": [1, 2, 5, 1]}
        yield "AvgPool", {"ksize": [1, 2, 2, 1, 1]}
        yield "AvgPoolGrad", {"grad": (1, 2, 2, 4)}
    else:
        yield "AvgPool", depthwise
        yield "AvgPool3DGrad", {"grad": (2, 2, 2, 2, 7)}
        yield "AvgPool3DGrad", {"grad": (2, 2, 9, 2, 4)}

    for op in ("DepthToSpace", "SpaceToDepth"):
        yield from ((op, {"block_size": size}) for size in (0, 1, 3, 100000, 2**31))
        yield from ((op, {"input": shape}) for shape in (X[1:], X3))

    for op in CROPS:
        yield from ((op, {"boxes": np.zeros(shape, "f")}) for shape in [4, (1, 3), (2, 4)])
        yield from ((op, {"box_ind": indices}) for indices in (0, [0, 0], [2], [-1]))
        for name in TENSORS & GOOD[op].keys():
            yield op, {name: GOOD[op][name][1:]}
            yield op, {name: replaced(GOOD[op][name], 1, 0)}
        if "grads" in GOOD[op]:
            yield from ((op, {"grads": shape}) for shape in [(2, 2, 2, 4), (1, 2, 2, 3)])
    yield "CropAndResize", {"boxes": [[0, 0, np.inf, 1]]}
    for size in (2, [2], [2, 0], [LARGEST, LARGEST]):
        yield "CropAndResize", {"crop_size": size}
    for size in (2, X[1:], (2, 0, 4, 4), (-2, 4, 4, 4), (LARGEST, LARGEST, LARGEST, 4)):
        yield "CropAndResizeGradImage", {"image_size": size}


def refusal(op, changes):
    """The class of the error, and its words without the node's. None if there is no error."""
    try:
        call(op, **changes)
    except tf.errors.OpError as error:
        return type(error), re.sub(r"^\{\{.*?\}\} |\s*(\[Op:|; NodeDef)(?s:.*)", "", error.message)
    return None


FAULTS = [(op, changes) for op in POOLS for changes in window_faults(op)] + list(other_faults())


@pytest.mark.parametrize(
    ("op", "changes", "stock"),
    [pytest.param(*fault, on_stock(refusal, *fault), id=str(fault)[:100]) for fault in FAULTS],
)
def test_what_stock_refuses_is_refused_in_its_class_and_words(op, changes, stock):
    with runs():
        kind, words = refusal(op, changes)
    assert kind is stock()[0]
    assert stock()[1] in words


@pytest.mark.parametrize("op", GOOD)
def test_the_good_arguments_are_good(op):
    assert refusal(op, {}) is None


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize(("name", "field"), [("ksize", "ksize"), ("strides", "stride")])
def test_a_window_or_stride_below_one_is_always_refused(op, name, field):
    for axis in range(len(GOOD[op][name])):
        value = -(axis % 2)
        words = f"Sliding window {field} field for dimension {axis} must be positive but is {value}"
        with pytest.raises(tf.errors.InvalidArgumentError, match=words):
            call(op, **{name: replaced(GOOD[op][name], axis, value)})


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("traced", [False, True])
def test_an_empty_gradient_with_an_empty_window(layout, traced):
    zeros = [1, 0, 0, 0]
    empty = {"orig_input_shape": zeros, "grad": tuple(zeros), "data_format": layout}
    for ksize, field in ((zeros, "ksize"), ([1, 1, 1, 1], "stride")):
        words = f"Sliding window {field} field for dimension 1 must be positive but is 0"
        run = partial(call, "AvgPoolGrad", ksize=ksize, strides=zeros, **empty)
        with pytest.raises(tf.errors.InvalidArgumentError, match=words):
            (tf.function(run, autograph=False) if traced else run)()
    with runs("avg_pool_grad"):
        assert call("AvgPoolGrad", ksize=[1] * 4, strides=[1] * 4, **empty).shape == zeros


@pytest.mark.parametrize(
    ("op", "changes", "words"),
    [
        ("MaxPoolGrad", {"ksize": [1, 0, 2, 1]}, "dimension 1 must be positive but is 0"),
        (
            "AvgPoolGrad",
            {"orig_input_shape": [2, 4, 4, 3], "grad": (2, 2, 2, 7)},
            "Expected grad shape to be [2,2,2,3], but got [2,2,2,7]",
        ),
        ("AvgPool3DGrad", {"grad": (2, 1, 2, 2, 4)}, "Expected grad shape to be [2,2,2,2,4]"),
        ("MaxPool", {"ksize": [1, 2**31, 2, 1]}, "ksize has value 2147483648 out of range"),
        ("MaxPool3D", {"strides": [1, 2, 2, 2**40, 1]}, "strides has value 1099511627776 out of"),
        ("MaxPoolV2", {"ksize": np.zeros(0, "i")}, "ksize field must specify 4 dimensions"),
        ("MaxPoolV2", {"input": (1, 1, 4, 4, 4), "data_format": "NCHW_VECT_C"}, "NCHW_VECT_C"),
        ("MaxPool", {"input": (1, 1, 4, 4, 4), "data_format": "NCHW_VECT_C"}, "NCHW_VECT_C"),
        ("CropAndResizeGradImage", {"boxes": [[np.nan, 0, 1, 1]]}, "not finite"),
        ("CropAndResizeGradBoxes", {"boxes": [[np.nan, 0, 1, 1]]}, "not finite"),
        ("SpaceToDepth", {"input": (1, 0, 0, 4), "block_size": LARGEST}, "space_to_depth"),
    ],
)
def test_what_aborts_stock_or_corrupts_its_result_is_refused(op, changes, words):
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(words)):
        call(op, **changes)


def test_the_check_before_the_onednn_rewrite_covers_the_usual_functions():
    for function, shape in ((tf.nn.max_pool2d, X), (tf.nn.max_pool3d, X3), (tf.nn.max_pool, X)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="out of range for an int32"):
            function(tf.ones(shape), 2**31, 1, "SAME")
        traced = tf.function(function, autograph=False)
        with pytest.raises(ValueError, match="out of range for an int32"):
            traced.get_concrete_function(tf.TensorSpec([None] * len(shape)), 2**31, 1, "SAME")


def test_floats_in_vectors_are_refused_in_a_graph_unless_xla_compiles_it():
    x, window = np.arange(16, dtype="f").reshape(1, 1, 2, 2, 4), [1, 1, 2, 2]
    for run in (
        lambda x: tf.nn.max_pool2d(x, window, window, "VALID", "NCHW_VECT_C"),
        lambda x: call("MaxPool", input=x, ksize=window, strides=window, data_format="NCHW_VECT_C"),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match="NCHW_VECT_C"):
            tf.function(run, autograph=False)(x)
    compiled = tf.function(run, autograph=False, jit_compile=True)
    assert np.ravel(compiled(x)).tolist() == [12, 13, 14, 15]


@pytest.mark.parametrize(("shape", "layout"), [((1, 2, 3, 1), "NHWC"), ((1, 2, 1, 3, 1), "NDHWC")])
def test_the_widest_window_gives_an_answer(shape, layout):
    x = tf.reshape(tf.range(6.0), shape)
    with runs("max_pool", "avg_pool", "max_pool_grad", "avg_pool_grad"):
        with tf.GradientTape() as tape:
            tape.watch(x)
            top, mean = (
                op(x, LARGEST, 1, "SAME", layout) for op in (tf.nn.max_pool, tf.nn.avg_pool)
            )
        dx = tape.gradient([top, mean], x)
    assert np.ravel([top, mean]).tolist() == [5] * 6 + [2.5] * 6
    assert np.ravel(dx) == pytest.approx([1, 1, 1, 1, 1, 7])


def test_an_argmax_outside_its_sample_is_skipped():
    arguments = pool(
        2, input=tf.ones([4, 2, 2, 1]), argmax=np.reshape([1, 4, -2, 2**40], (4, 1, 1, 1))
    )
    dx = tf.raw_ops.MaxPoolGradWithArgmax(grad=tf.ones([4, 1, 1, 1]), **arguments)
    assert np.ravel(dx).tolist() == [0, 1] + [0] * 14
    ddy = tf.raw_ops.MaxPoolGradGradWithArgmax(grad=tf.ones([4, 2, 2, 1]), **arguments)
    assert np.ravel(ddy).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_boxes_that_overflow_float32_and_no_boxes_at_all(dtype):
    image = tf.ones(X, dtype)
    y = call("CropAndResize", image=image, boxes=[[3e38, 0, -3e38, 1]], extrapolation_value=7)
    assert np.unique(y).tolist() == [7]
    none = {"boxes": tf.zeros([0]), "box_ind": tf.zeros([0, 0], tf.int32), "grads": (0, 2, 2, 4)}
    assert call("CropAndResizeGradBoxes", image=image, **none).shape == (0, 4)
    dx = call("CropAndResizeGradImage", T=dtype, **none)
    assert (dx.shape, dx.dtype, np.unique(dx).tolist()) == (X, dtype, [0])


def test_a_result_too_large_for_memory_leaves_later_calls_alone():
    with pytest.raises(tf.errors.ResourceExhaustedError):
        call("CropAndResize", crop_size=[2**28, 2**28])
    assert np.unique(call("CropAndResize")).tolist() == [1]
