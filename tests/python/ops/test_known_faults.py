"""Inputs that other libraries got wrong. Each test links the report."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolkit


def filled(shape, value, dtype=np.float32):
    return np.full(shape, value, dtype)


def test_empty_batch_then_the_next_call():
    """https://github.com/tensorflow/tensorflow/issues/21338"""
    assert poolkit.max_pool(filled((0, 4, 4, 1), 0), 2, 1, "same", layout="NHWC").shape == (
        0,
        4,
        4,
        1,
    )
    after = poolkit.max_pool(filled((1, 4, 4, 1), 7), 2, 1, "same", layout="NHWC")
    assert_array_equal(after, filled((1, 4, 4, 1), 7), strict=True)


@pytest.mark.parametrize(
    ("layout", "deep", "flat"),
    [
        ("NHWC", (0, 2, 3, 12), (0, 4, 6, 3)),
        ("NCHW", (0, 12, 2, 3), (0, 3, 4, 6)),
        ("NHWC", (1, 0, 3, 12), (1, 0, 6, 3)),
        ("NCHW", (1, 12, 2, 0), (1, 3, 4, 0)),
        ("NHWC", (1, 2, 3, 0), (1, 4, 6, 0)),
    ],
)
def test_rearranging_nothing(layout, deep, flat):
    y = poolkit.depth_to_space(filled(deep, 0), 2, layout=layout)
    assert y.shape == flat
    assert poolkit.space_to_depth(y, 2, layout=layout).shape == deep


def test_zero_window_and_strides_name_the_dimension():
    zeros = [1, 0, 0, 0]
    with pytest.raises(poolkit.InvalidArgumentError) as caught:
        poolkit.avg_pool_grad(zeros, filled((1, 1, 1, 1), 1), zeros, zeros, "same", layout="NCHW")
    error = caught.value
    assert str(error) == "avg_pool_grad: window for dimension 1 must be positive but is 0"
    assert (error.op, error.argument, error.dimension, error.value) == (
        "avg_pool_grad",
        "window",
        1,
        0,
    )


def test_ceil_mode_adds_no_window_outside_the_input():
    """https://github.com/pytorch/pytorch/issues/45357"""
    y = poolkit.max_pool(filled((1, 1, 6, 7), 1), 1, 2, layout="NCHW", ceil_mode=True)
    assert_array_equal(y, filled((1, 1, 3, 4), 1), strict=True)


def test_window_wider_than_the_input():
    """https://github.com/pytorch/pytorch/issues/22337"""
    x = filled((1, 1, 16, 1), 1)
    y = poolkit.max_pool(x, 2, layout="NCHW")
    assert y.shape == (1, 1, 8, 0)
    assert_array_equal(poolkit.max_pool_grad(x, y, 2, layout="NCHW", out=x.copy()), 0 * x)
    assert_array_equal(poolkit.avg_pool_grad(x.shape, y, 2, layout="NCHW", out=x.copy()), 0 * x)


def test_same_padding_accounts_for_dilation():
    """https://github.com/huggingface/pytorch-image-models/pull/2779"""
    y = poolkit.max_pool(filled((1, 1, 5, 7), -2), 3, 2, "same", layout="NCHW", dilation=2)
    assert_array_equal(y, filled((1, 1, 3, 4), -2), strict=True)


def test_divisor_leaves_out_the_ceil_overhang():
    """https://github.com/microsoft/onnxruntime/issues/16203"""
    x = np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
    y = poolkit.avg_pool(x, 3, 2, 1, layout="NCHW", ceil_mode=True, count_include_pad=True)
    assert_allclose(y, [[[[14 / 9, 30 / 9, 2], [57 / 9, 11, 6], [4.5, 7.5, 4]]]], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_accumulates_wide(dtype):
    """https://github.com/tensorflow/tensorflow/issues/57057"""
    y = poolkit.avg_pool(filled((1, 256, 256, 32), 1, dtype), 256, layout="NHWC")
    assert_array_equal(y, filled((1, 1, 1, 32), 1, dtype), strict=True)


def test_nan_is_kept():
    """https://github.com/pytorch/pytorch/issues/7645"""
    x = np.array([[[np.nan, np.nan, 0, np.nan, np.nan, 0]]], np.float32)
    assert_array_equal(poolkit.max_pool(x, 2, layout="NCW"), filled((1, 1, 3), np.nan), strict=True)


def test_minus_infinity_stays_and_has_an_index():
    """https://github.com/pytorch/pytorch/pull/23161"""
    y, indices = poolkit.max_pool(
        filled((1, 1, 2, 2), -np.inf), 2, layout="NCHW", return_indices=True
    )
    assert (y.tolist(), indices.tolist()) == ([[[[-np.inf]]]], [[[[0]]]])


def test_indices_count_within_one_plane():
    """https://github.com/tensorflow/tensorflow/issues/22025"""
    x = np.array([1, 4, 2, 3, 5, 6, 8, 7], np.float32).reshape(2, 2, 2, 1)
    y, indices = poolkit.max_pool(x, 2, layout="NHWC", return_indices=True)
    assert (y.shape, y.ravel().tolist(), indices.ravel().tolist()) == ((2, 1, 1, 1), [4, 8], [1, 2])


@pytest.mark.parametrize(
    ("mode", "order"), [("CRD", [0, 1, 2, 3, 4, 5, 6, 7]), ("DCR", [0, 4, 1, 5, 2, 6, 3, 7])]
)
def test_channel_order(mode, order):
    """https://github.com/microsoft/onnxscript/issues/2891"""
    x = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)
    y = poolkit.space_to_depth(x, 2, layout="NCHW", mode=mode)
    assert (y.shape, y.ravel().tolist()) == ((1, 8, 1, 1), order)


def test_batch_beyond_a_cuda_grid_limit():
    """https://github.com/microsoft/onnxruntime/issues/29819"""
    y = poolkit.avg_pool(filled((65536, 1, 1, 8), 3), [1, 2], layout="NCHW")
    assert_array_equal(y, filled((65536, 1, 1, 4), 3), strict=True)
