"""The arrays that go in and come out: kinds, dtypes, memory orders, views and `out`."""

import array
import ctypes
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from array_forms import Foreign, field_of_records, misaligned, read_only

X = np.random.default_rng(0).integers(-50, 50, (2, 4, 6, 8)).astype(np.float32)


def pool(x, **options):
    return poolkit.max_pool(x, 2, layout="NCHW", **options)


def reference(x):
    n, c, h, w = x.shape
    return np.array(x).reshape(n, c, h // 2, 2, w // 2, 2).max(axis=(3, 5))


class Unallocated(Foreign):
    """Its DLTensor has a null pointer and a byte offset."""

    def __dlpack__(self, **_):
        capsule = self.data.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_void_p.from_address(address).value = None
        ctypes.c_uint64.from_address(address + 40).value = 64
        return capsule


def test_only_an_empty_tensor_may_have_no_memory():
    assert pool(Unallocated(X[:0])).shape == (0, 4, 3, 4)
    with pytest.raises(poolkit.InvalidArgumentError, match=r"x cannot .* it has no memory"):
        pool(Unallocated(X))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, *"efd", *"bhiq", *"BHIQ", bool])
def test_pools_keep_the_dtype(dtype):
    x = X.astype(np.int64).astype(dtype)
    assert_array_equal(pool(x), reference(x), strict=True)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_pools_refuse_other_dtypes(dtype):
    with pytest.raises(poolkit.UnsupportedError, match=f"max_pool: dtype .* {np.dtype(dtype)}"):
        pool(X.astype(dtype))


@pytest.mark.parametrize(
    "dtype",
    ["u1", ">i2", "f4", "M8[s]", "c16", "S4", "U2", np.longdouble, ml_dtypes.float8_e5m2, "u1,u1"],
)
def test_rearrangement_moves_any_bits(dtype):
    size = np.dtype(dtype).itemsize
    raw = np.random.default_rng(1).integers(0, 256, (2, 12, 3, 5, size), np.uint8)
    y = poolkit.depth_to_space(raw.view(dtype)[..., 0], 2, layout="NCHW", mode="CRD")
    assert (y.dtype, y.shape) == (np.dtype(dtype), (2, 3, 6, 10))
    assert (
        y.tobytes() == raw.reshape(2, 3, 2, 2, 3, 5, size).transpose(0, 1, 4, 2, 5, 3, 6).tobytes()
    )


@pytest.mark.parametrize("dtype", [object, "S3"])
def test_rearrangement_refuses_other_elements(dtype):
    with pytest.raises(poolkit.UnsupportedError, match="1, 2, 4, 8 or 16 bytes"):
        poolkit.depth_to_space(np.zeros((4, 1), dtype), 2, layout="CW")


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        misaligned,
        field_of_records,
        read_only,
        lambda x: x.astype(">f4"),
        lambda x: x[::-1, 1:3, ::-1, 2:6],
        lambda x: np.broadcast_to(x[:1, :, :1], x.shape),
    ],
)
def test_any_view_goes_in(arrange):
    x = arrange(X)
    assert_array_equal(pool(x), reference(x.astype(np.float32)), strict=True)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0), (2, 0, 3, 1)])
def test_results_keep_the_memory_order(order):
    x = np.ascontiguousarray(X.transpose(order)).transpose(np.argsort(order))
    y, indices = pool(x, return_indices=True)
    assert_array_equal(indices, pool(X, return_indices=True)[1])
    for result in (
        y,
        indices,
        poolkit.max_pool_grad(x, np.ascontiguousarray(y), 2, layout="NCHW"),
        poolkit.avg_pool_grad(x.shape, y, 2, layout="NCHW"),
        poolkit.space_to_depth(x, 2, layout="NCHW"),
    ):
        assert result.transpose(order).flags.c_contiguous
        assert result.flags.writeable


def test_a_unit_axis_that_grows_keeps_its_place_in_memory():
    x = np.zeros((2, 1, 4, 4), order="F")
    assert poolkit.space_to_depth(x, 2, layout="NCHW").flags.f_contiguous


def test_views_are_not_copied():
    x = np.zeros((1, 8, 512, 512), np.float32, order="F")[:, ::2, 1:-1]
    out = pool(x)
    tracemalloc.start()
    pool(x, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 100


def test_buffers_and_dlpack_give_numpy():
    assert poolkit.max_pool(array.array("d", [1, 3, 2, 0]), 2, layout="W").tolist() == [3, 2]
    assert_array_equal(pool(memoryview(X)), reference(X), strict=True)
    assert_array_equal(pool(Foreign(X, device=3)), reference(X), strict=True)  # Pinned for CUDA.
    assert_array_equal(pool(Foreign(X[:, ::2])), reference(X[:, ::2]), strict=True)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ([[1.0, 2.0]], poolkit.InvalidArgumentError, "have __array__, but is a list"),
        (np.ma.masked_less(X, 0), poolkit.InvalidArgumentError, "masked array"),
        (np.float32(1), poolkit.InvalidArgumentError, "rank 0"),
        (np.zeros((1,) * 9), poolkit.InvalidArgumentError, "rank 9"),
        (Foreign(X.astype(">f4")), poolkit.InvalidArgumentError, "cannot be read through DLPack"),
        (Foreign(X, device=10), poolkit.DeviceError, "type 10, but .* only on the CPU and CUDA"),
    ],
)
def test_other_inputs_are_refused(x, error, message):
    with pytest.raises(error, match=message):
        pool(x)


@pytest.mark.parametrize(
    "arrange", [np.copy, np.asfortranarray, misaligned, field_of_records, np.flip]
)
def test_any_writable_view_may_be_out(arrange):
    out = arrange(np.zeros((2, 4, 3, 4), np.float32))
    assert pool(X, out=out) is out
    assert_array_equal(out, reference(X))


def test_out_is_a_pair_with_indices():
    values, indices = np.empty((2, 4, 3, 4), np.float32), np.empty((2, 4, 3, 4), np.int64)
    result = pool(X, return_indices=True, out=(values, indices))
    assert result[0] is values
    assert result[1] is indices
    assert_array_equal(
        np.take_along_axis(X.reshape(2, 4, -1), indices.reshape(2, 4, -1), 2).ravel(),
        values.ravel(),
    )
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be a pair"):
        pool(X, return_indices=True, out=values)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((2, 4, 3, 5), np.float32), r"out must have shape \[2, 4, 3, 4\]"),
        (np.zeros((2, 4, 3, 4), np.float64), "out must have dtype float32"),
        (np.zeros((2, 4, 3, 4), ">f4"), "out must have dtype float32"),
        (read_only(np.zeros((2, 4, 3, 4), np.float32)), "out must be writable"),
        (X[:, :, :3, :4], "out must not overlap x"),
    ],
)
def test_a_bad_out_is_refused_and_untouched(out, message):
    before = out.copy()
    with pytest.raises(poolkit.InvalidArgumentError, match=message):
        pool(X, out=out)
    assert_array_equal(out, before)


def test_out_may_be_other_channels_of_the_input_buffer():
    both = np.concatenate([X, X], axis=3)
    poolkit.max_pool(both[..., :8], 3, 1, "same", layout="NHWC", out=both[..., 8:])
    assert_array_equal(both[..., 8:], poolkit.max_pool(X, 3, 1, "same", layout="NHWC"))


def test_with_indices_x_supplies_only_its_shape():
    y, indices = pool(X, return_indices=True)
    expected = poolkit.max_pool_grad(X, y, 2, layout="NCHW")
    for x in (X.shape, np.zeros(X.shape, np.uint8), np.broadcast_to(np.float32(0), X.shape)):
        dx = poolkit.max_pool_grad(x, y, 2, layout="NCHW", indices=indices.astype(np.int32))
        assert_array_equal(dx, expected, strict=True)


def test_a_misaligned_out_too_large_to_stage():
    memory = np.zeros(17, np.uint8)
    x = memory[:8].view(np.float64)
    out = np.lib.stride_tricks.as_strided(memory[9:].view(np.float64), (2**56,), (8,))
    with pytest.raises(MemoryError, match=r"^adaptive_avg_pool: out of memory for a copy of out$"):
        poolkit.adaptive_avg_pool(x, 2**56, layout="W", out=out)


def test_a_misaligned_out_is_held_to_the_rule_against_overlap():
    memory = np.zeros(64, np.uint8)
    x, out = memory[:32].view(np.float64), memory[25:41].view(np.float64)
    with pytest.raises(poolkit.InvalidArgumentError, match="out must not overlap x"):
        poolkit.max_pool(x, 2, layout="W", out=out)
    pair = out, out.view(np.int64)
    with pytest.raises(poolkit.InvalidArgumentError, match="out must not overlap the other output"):
        poolkit.max_pool(np.ones(4), 2, layout="W", return_indices=True, out=pair)
    vast = np.lib.stride_tricks.as_strided(out, (2**56,), (0,))
    with pytest.raises(poolkit.InvalidArgumentError, match="out must not overlap itself"):
        poolkit.adaptive_avg_pool(np.ones(1), 2**56, layout="W", out=vast)
    assert not memory.any()
    poolkit.max_pool_grad(out, np.ones(1), 2, layout="W", indices=[1], out=out)
    assert out.tolist() == [0, 1]
