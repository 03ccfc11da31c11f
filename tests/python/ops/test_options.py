"""Each op's options: their effect, and the errors for wrong types and values."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from samples import AT_MAXIMA, AT_MINIMA, AVG_GRAD, DY, SAMPLES, X, call, nchw, ops_with, plan_of

XLA = ["reduce_window", "select_and_scatter"]
CROPS = ops_with("crop_size")
ROIS = ops_with("aligned")
WRONG = [
    (ops_with("layout"), "layout", "HWC", "layout"),
    (ops_with("layout"), "layout", 4, "layout must be a string but is 4"),
    (
        ops_with("window"),
        "window",
        (1, 1, 2, 0),
        "window for dimension 3 must be positive but is 0",
    ),
    (ops_with("window"), "window", (2, 2, 2), "but has 3"),
    (ops_with("window"), "window", (), "window"),
    (ops_with("window"), "strides", (1, 1, -1, 1), "strides for dimension 2 must be positive"),
    (ops_with("window"), "strides", 2**64, "strides must be within 64 bits"),
    (ops_with("window"), "padding", "full", "but is 'full'"),
    (ops_with("p"), "p", 0, "but is 0"),
    (ops_with("p"), "p", np.inf, "but is inf"),
    (ops_with("p"), "p", None, "p is required"),
    (ops_with("p"), "p", "2", "p must be a number but is '2'"),
    (ops_with("p"), "p", True, "p must be a number but is True"),
    (ops_with("p"), "p", 10**400, "p must be within the range of float64"),
    (ops_with("output_size"), "output_size", -1, "but is -1"),
    (ops_with("output_size"), "output_size", (1, 2, 3), "3"),
    (ops_with("output_size"), "output_size", 1.5, "output_size must be an integer but is 1.5"),
    (ops_with("output_size"), "output_size", None, "output_size must be an integer but is None"),
    (XLA, "strides", None, "strides must be an integer but is None"),
    (XLA, "window_dilation", 0, "window_dilation for dimension 0 must be positive but is 0"),
    (XLA[:1], "base_dilation", 0, "base_dilation for dimension 0 must be positive but is 0"),
    (XLA[:1], "reducer", "mean", "reducer must be max, min or sum but is 'mean'"),
    (XLA[:1], "reducer", max, "reducer must be a string"),
    (XLA[1:], "select", "sum", "sum"),
    (XLA[1:], "padding", -1, "must not be negative but is -1"),
    (CROPS, "crop_size", -1, "but is -1"),
    (CROPS, "method", "cubic", "method must be bilinear or nearest but is 'cubic'"),
    (CROPS, "extrapolation_value", 1j, "extrapolation_value must be a number but is 1j"),
    (ROIS, "aligned", None, "aligned is required"),
    (ROIS, "aligned", "no", "aligned must be True or False but is 'no'"),
    (ROIS, "spatial_scale", np.nan, "but is nan"),
    (ROIS, "sampling_ratio", 0.5, "sampling_ratio must be an integer but is 0.5"),
    (ROIS, "mode", "min", "mode must be avg, max or onnx_max but is 'min'"),
    (["gather"], "axis", 4, "but is 4"),
    (["gather"], "axis", None, "axis must be an integer but is None"),
    (ops_with("indices", "boxes"), "check", "no", "check must be True or False but is 'no'"),
    (ops_with("input_shape"), "input_shape", (1, 1, -2, 4), "but is -2"),
    (ops_with("input_shape"), "input_shape", 8, "input_shape must be a short sequence"),
]


@pytest.mark.parametrize(
    ("op", "name", "value", "message"),
    [(op, *rest) for ops, *rest in WRONG for op in ops],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_option(op, name, value, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=re.escape(message)) as caught:
        call(op, **{name: value})
    assert caught.value.op == op
    assert caught.value.argument in (name, name.replace("_shape", " shape"))


@pytest.mark.parametrize(
    ("op", "changes", "expected"),
    [
        ("min_pool", {"window": (1, 2), "strides": 1, "dilation": (1, 3)}, [[1], [-2]]),
        ("min_pool", {"window": (2, 3), "ceil_mode": True}, [[-1, -2]]),
        ("lp_pool", {"x": nchw([[3, -4], [0, 12]]), "p": np.float32(2)}, [[13]]),
        ("reduce_window", {"reducer": "MAX", "padding": [0, 0, 0, (-1, -1)]}, [[5]]),
        ("reduce_window", {"base_dilation": (1, 1, 1, 2)}, [[4, 5, 1]]),
        ("reduce_window", {"window_dilation": (1, 1, 1, 3)}, [[4]]),
        (
            "select_and_scatter",
            {"select": "max", "window_dilation": (1, 1, 1, 3), "source": nchw([[4]])},
            [[0, 0, 0, 0], [4, 0, 0, 0]],
        ),
        ("crop_and_resize", {"crop_size": (1, 1), "boxes": [[0, 0, 0, 0.25]]}, [[2.5]]),
        ("crop_and_resize", {"boxes": [[0, 0.3, 1, 1]], "method": "nearest"}, [[5, 2], [0, -2]]),
        ("crop_and_resize", {"boxes": [[0, 0, 1, 2]], "extrapolation_value": 9}, [[1, 9], [3, 9]]),
        ("roi_align", {"mode": "max"}, [[5, 2]]),
        ("roi_align", {"boxes": [[0, 0, 8, 4]], "spatial_scale": 0.5}, [[2.25, 0.25]]),
        ("roi_align", {"output_size": 1, "sampling_ratio": 1}, [[1.5]]),
        ("roi_align", {"output_size": 1, "boxes": [[0, 0, 1, 1]], "aligned": False}, [[2.25]]),
        ("roi_align_grad", {"mode": "max"}, AT_MAXIMA[0, 0]),
    ],
)
def test_an_option_takes_effect(op, changes, expected):
    assert_array_equal(call(op, **changes), nchw(expected), strict=True)


@pytest.mark.parametrize(
    ("op", "argmax", "dx"),
    [("min_pool", [5, 7], AT_MINIMA), ("adaptive_max_pool", [1, 2], AT_MAXIMA)],
)
def test_a_gradient_from_indices(op, argmax, dx):
    y, indices = call(op, return_indices=True)
    assert_array_equal(y, SAMPLES[op].expected, strict=True)
    assert_array_equal(indices, nchw([argmax], np.int64), strict=True)
    pair = np.empty_like(y), np.empty_like(indices)
    assert call(op, return_indices=True, out=pair)[1] is pair[1]
    assert_array_equal(pair[1], indices)

    assert_array_equal(call(f"{op}_grad", x=X.shape, indices=indices), dx, strict=True)
    assert_array_equal(plan_of(f"{op}_grad")(X.shape, DY, indices=indices), dx, strict=True)
    with pytest.raises(poolkit.InvalidArgumentError, match=r"x must have shape \[1, 1, 2, 4\]"):
        plan_of(f"{op}_grad")((2, 4), DY, indices=indices)
    with pytest.raises(poolkit.InvalidArgumentError, match=r"indices at .* but is 8"):
        call(f"{op}_grad", indices=np.full_like(indices, 8))
    assert not call(f"{op}_grad", indices=np.full_like(indices, 8), check=False).any()


def test_roi_align_grad_needs_values_only_for_maxima():
    _, *rest = SAMPLES["roi_align_grad"].arrays.values()
    assert_array_equal(call("roi_align_grad", x=X.shape), AVG_GRAD, strict=True)
    assert_array_equal(plan_of("roi_align_grad")(X.shape, *rest), AVG_GRAD, strict=True)
    with pytest.raises(poolkit.InvalidArgumentError, match=r'x .* mode "max" needs its values'):
        call("roi_align_grad", x=X.shape, mode="max")
    with pytest.raises(poolkit.InvalidArgumentError, match="x must be an array, not a shape"):
        poolkit.plan_from_string(str(plan_of("roi_align_grad")).replace("avg", "max"))(
            X.shape, *rest
        )


def test_integers_are_averaged_as_integers_and_cropped_as_floats():
    x = X.astype(np.int8)
    assert_array_equal(call("avg_pool", x=x), nchw([[2, 0]], np.int8), strict=True)
    for op in ("crop_and_resize", "crop_and_resize_grad_boxes"):
        assert_array_equal(call(op, x=x), SAMPLES[op].expected, strict=True)


def test_a_plane_with_no_cell():
    x = np.zeros((1, 1, 0, 4), np.float32)
    assert_array_equal(call("global_max_pool", x=x), nchw([[-np.inf]]), strict=True)
    assert_array_equal(call("adaptive_avg_pool", x=x), nchw([[0, 0]]), strict=True)
    assert call("adaptive_max_pool", output_size=(0, 2)).shape == (1, 1, 0, 2)


@pytest.mark.parametrize("window", [(), 1])
def test_windows_of_rank_zero(window):
    x = np.float32(3)
    assert_array_equal(poolkit.reduce_window(x, "sum", window), np.array(x), strict=True)
    assert_array_equal(poolkit.select_and_scatter(x, -x, "max", window), np.array(-x), strict=True)
    plan = poolkit.plan("reduce_window", (), "f32", reducer="max", window=window, strides=window)
    assert poolkit.plan_from_string(str(plan))(x) == 3


def test_vectorized_channels():
    x = np.arange(32, dtype=np.int8).reshape(1, 16, 1, 2)
    packed = x.reshape(1, 4, 4, 1, 2).transpose(0, 1, 3, 4, 2)
    y = poolkit.depth_to_space(packed, 2, layout="NCHW_VECT_C")
    assert_array_equal(y[:, 0].transpose(0, 3, 1, 2), poolkit.depth_to_space(x, 2, layout="NCHW"))


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("lp_pool", {"layout": "NCHW", "window": 2}, "p is required"),
        ("roi_align", {"layout": "NCHW", "output_size": 2}, "aligned is required"),
        ("reduce_window", {"window": 2}, "reducer is required"),
        ("reduce_window", {"layout": "NCHW"}, "layout is not one of its options, which are red"),
        ("where", {"axis": 0}, "axis is not an option"),
        ("global_max_pool", {"layout": "NCHW", "other_shape": [1]}, "other_shape applies only"),
        ("gather", {"other_shape": 3}, "other_shape must be a short sequence of integers"),
        ("crop_and_resize", {"layout": "NCHW", "crop_size": 2}, "boxes"),
    ],
)
def test_a_plan_with_missing_or_foreign_options(op, options, message):
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{op}: .*{message}"):
        poolkit.plan(op, X.shape, X.dtype, **options)
