"""Every op on every library's CUDA tensors: values, kinds, orders, `out`, lists and errors."""

import ml_dtypes
import numpy as np
import pytest
import runtime
from numpy.testing import assert_array_equal
from stand_ins import (
    KINDS,
    MANAGED,
    CuPyArray,
    JaxArray,
    OldTensor,
    StandardTensor,
    Tensor,
    TensorFlowTensor,
    TorchTensor,
    on_stream,
    values_of,
)

import poolkit
from array_forms import COPIED, Proxy, Relabelled
from poolkit._base import dlpack
from samples import (
    ARGMAX,
    CUDA_OPS,
    DY,
    FILTERS,
    POOL,
    POSITIONS,
    SAMPLES,
    X,
    call,
    ops_with,
    plan_of,
)

every_op = pytest.mark.parametrize("op", CUDA_OPS)
IMAGES = np.random.default_rng(0).normal(size=(2, 3, 4, 6)).astype(np.float32)


def tensors_of(op, kind):
    return {name: kind.of(array) for name, array in SAMPLES[op].arrays.items()}


def pool(x, **options):
    return poolkit.max_pool(x, **POOL, **options)


@every_op
@pytest.mark.parametrize("kind", KINDS)
def test_known_values_in_the_inputs_kind(op, kind):
    result = call(op, **tensors_of(op, kind))
    assert type(result) is (poolkit.CudaTensor if kind in (Tensor, OldTensor) else kind)
    assert_array_equal(values_of(result), SAMPLES[op].expected, strict=True)


@every_op
@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray, Tensor])
def test_a_plan_writes_to_out(op, kind):
    expected = SAMPLES[op].expected
    out = kind.of(np.ones_like(expected))
    assert plan_of(op)(*tensors_of(op, kind).values(), out=out) is out
    assert_array_equal(out.numpy(), expected)


@pytest.mark.parametrize("op", FILTERS)
@pytest.mark.parametrize("kind", KINDS)
def test_filters_run_only_on_the_cpu(op, kind):
    x, out = kind.of(X), TorchTensor.of(SAMPLES[op].expected)
    message = f"^{op}: x must be on cpu, since the op has no CUDA kernel, but is on cuda:0$"
    for attempt in (lambda: call(op, x=x), lambda: call(op, x=x, out=out), lambda: plan_of(op)(x)):
        with pytest.raises(poolkit.UnsupportedError, match=message):
            attempt()
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be on cpu"):
        call(op, out=out)


@pytest.mark.parametrize("op", ops_with(*POSITIONS))
@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray, JaxArray])
def test_lists_are_uploaded(op, kind):
    arrays = SAMPLES[op].arrays
    given = {name: a.tolist() if name in POSITIONS else kind.of(a) for name, a in arrays.items()}
    assert_array_equal(call(op, **given).numpy(), SAMPLES[op].expected)
    assert_array_equal(plan_of(op)(*given.values()).numpy(), SAMPLES[op].expected)


@pytest.mark.parametrize("index", [1, np.int32(1)])
def test_one_integer_is_uploaded(index):
    x = TorchTensor.of(IMAGES)
    assert_array_equal(poolkit.gather(x, index).numpy(), IMAGES[1])
    boxes = [[0, 0, 1, 1]] * 3
    crops = poolkit.crop_and_resize(x, TorchTensor.of(np.float32(boxes)), index, 2, layout="NCHW")
    assert_array_equal(crops.numpy(), poolkit.crop_and_resize(IMAGES, boxes, 1, 2, layout="NCHW"))


@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray, JaxArray])
def test_empty_tensors_and_lists(kind):
    assert pool(kind.of(IMAGES[:0])).shape == (0, 3, 2, 3)
    assert poolkit.gather(kind.of(IMAGES), []).shape == (0, 3, 4, 6)
    assert poolkit.where(kind.of(np.zeros(3, bool))).shape == (0, 1)


@pytest.mark.parametrize("scalar", [2, 2.0, np.float32(2), np.full((1, 1), 2, np.float32)])
def test_a_comparison_takes_one_element_of_the_host(scalar):
    x = TorchTensor.of(X)
    after, before = poolkit.greater(x, scalar), poolkit.greater(scalar, x)
    assert runtime.is_busy(TorchTensor.stream)
    assert_array_equal(after.numpy(), X > 2)
    assert_array_equal(before.numpy(), X < 2)


@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray, StandardTensor])
@pytest.mark.parametrize("order", [(0, 2, 3, 1), (3, 2, 1, 0)])
def test_results_keep_the_memory_order(kind, order):
    x = np.ascontiguousarray(IMAGES.transpose(order)).transpose(np.argsort(order))
    results = pool(kind.of(x), return_indices=True)
    for result, expected in zip(results, pool(x, return_indices=True), strict=True):
        assert result.memory.strides == expected.strides
        assert_array_equal(result.numpy(), expected, strict=True)


@pytest.mark.parametrize("kind", [JaxArray, TensorFlowTensor])
def test_some_libraries_get_row_major_results(kind):
    result = poolkit.greater(kind.of(np.float32(0)), TorchTensor.of(np.asfortranarray(IMAGES)))
    assert type(result) is kind
    assert result.memory.flags.c_contiguous
    assert_array_equal(result.numpy(), IMAGES < 0)


@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray, Tensor])
def test_views_are_used_in_place(kind):
    x, whole = kind.of(IMAGES), kind.of(np.zeros((2, 4, 2, 3), np.float32))
    pool(x[:, 1:, ::-1], out=whole[:, 1::2])
    assert_array_equal(whole.numpy()[:, 1::2], pool(IMAGES[:, 1:, ::-1]))
    assert not whole.numpy()[:, ::2].any()


def test_out_is_a_pair_with_indices_and_autograd_is_told():
    out = TorchTensor.of(DY), TorchTensor.of(0 * ARGMAX)
    assert pool(TorchTensor.of(X), return_indices=True, out=list(out)) == out
    assert_array_equal(out[1].numpy(), ARGMAX)
    assert [tensor.version for tensor in out] == [1, 1]


@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray, JaxArray])
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, *"eBD?"])
def test_moved_elements_keep_their_type(kind, dtype):
    x = np.abs(X).astype(dtype)
    assert_array_equal(poolkit.gather(kind.of(x), [3, 0], 3).numpy(), x[..., [3, 0]], strict=True)


def test_a_stand_in_for_x_may_be_anywhere():
    expected = SAMPLES["max_pool_grad"].expected
    for x in (X.shape, X, CuPyArray.of(X.astype(np.uint8))):
        dx = call("max_pool_grad", x=x, dy=TorchTensor.of(DY), indices=TorchTensor.of(ARGMAX))
        assert type(dx) is TorchTensor
        assert_array_equal(dx.numpy(), expected)
    dx = call("max_pool_grad", x=TorchTensor.of(X), indices=ARGMAX.tolist())
    assert_array_equal(dx, expected, strict=True)
    dx = call("roi_align_grad", **{**tensors_of("roi_align_grad", CuPyArray), "x": X})
    assert_array_equal(dx.numpy(), SAMPLES["roi_align_grad"].expected)


def test_managed_memory_is_on_its_device(monkeypatch):
    monkeypatch.setattr(CuPyArray, "kind", MANAGED)
    assert_array_equal(pool(CuPyArray.of(X)).numpy(), pool(X))


@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray, JaxArray])
def test_a_device_that_is_not_the_current_one(kind):
    with on_stream(kind, 0):
        with runtime.on_device(1):
            x = kind.of(X)
        y = pool(x)
        assert (y.index, runtime.current_device()) == (1, 0)
        assert_array_equal(y.numpy(), pool(X))


def test_poolkits_own_tensor():
    y = pool(Tensor.of(IMAGES))
    assert (y.shape, y.dtype, y.device) == ((2, 3, 2, 3), "float32", "cuda:0")
    assert repr(y) == "<poolkit.CudaTensor float32 [2, 3, 2, 3] on cuda:0>"
    assert_array_equal(values_of(pool(y)), pool(pool(IMAGES)))
    assert "versioned" in repr(y.__dlpack__(max_version=(1, 0), dl_device=(2, 0), copy=False))
    for options in ({"copy": True}, {"dl_device": (1, 0)}):
        with pytest.raises(BufferError):
            y.__dlpack__(**options)
    with pytest.raises(ValueError, match="stream must be None, -1 or a CUDA stream but is -2"):
        y.__dlpack__(stream=-2)


def test_jax_may_cut_indices_only_if_they_fit(monkeypatch):
    monkeypatch.setattr(JaxArray, "x64", False)
    monkeypatch.setattr(dlpack, "INT32_END", 3)
    indices = pool(JaxArray.of(X), return_indices=True)[1]
    assert_array_equal(indices.numpy(), ARGMAX.astype(np.int32), strict=True)
    with pytest.raises(poolkit.UnsupportedError, match="indices need int64"):
        pool(JaxArray.of(-X), return_indices=True)


def test_tensors_on_different_devices_are_named():
    with runtime.on_device(1), on_stream(CuPyArray, 0):
        far = CuPyArray.of(DY)
    x = TorchTensor.of(X)
    for changes, message in (
        ({"x": x}, "dy must be on cuda:0, as x is, but is on cpu"),
        ({"dy": TorchTensor.of(DY)}, "dy must be on cpu, as x is, but is on cuda:0"),
        ({"x": x, "dy": far}, "dy must be on cuda:0, as x is, but is on cuda:1"),
        ({"out": x}, "out must be on cpu, as the inputs are, but is on cuda:0"),
        ({"x": x, "dy": x[..., :1, :2], "out": X.copy()}, "out must be on cuda:0, as x is, but"),
        ({"dy": x[..., :1, :2], "indices": ARGMAX}, "indices must be on cuda:0, as dy is, but"),
    ):
        with (
            on_stream(CuPyArray, 0),
            pytest.raises(poolkit.InvalidArgumentError, match=f"^max_pool_grad: {message}") as info,
        ):
            call("max_pool_grad", **changes)
        assert info.value.argument == message.split()[0]


def test_wrong_tensors_are_refused():
    x, read_only, tracked = TorchTensor.of(X), Tensor.of(DY), TorchTensor.of(X)
    read_only.memory.flags.writeable = False
    tracked.requires_grad = True
    fields = CuPyArray(CuPyArray.empty(X.shape, "f4,u1").memory["f0"], 0)
    for source, out, message in (
        (x, JaxArray.of(DY), "out must be writable"),
        (x, read_only, "out must be writable"),
        (x, TorchTensor.of(X), r"out must have shape \[1, 1, 1, 2\]"),
        (x, TorchTensor.of(ARGMAX), "out must have dtype float32"),
        (x, x[..., :1, :2], "out must not overlap x"),
        (tracked, None, "x requires grad"),
        (fields, None, "x cannot be read through DLPack: its strides .* are not whole elements"),
        (TorchTensor(X, 0), None, "x is said to be on cuda:0 but its data is not CUDA's memory"),
    ):
        with pytest.raises(poolkit.InvalidArgumentError, match=f"^max_pool: {message}"):
            pool(source, out=out)
    assert_array_equal(values_of(pool(read_only, padding=1)), pool(DY, padding=1))


def test_out_is_never_memory_that_may_be_immutable_or_a_copy():
    x, inference = TorchTensor.of(X), TorchTensor.of(DY)
    inference.inference = True
    for tensor, given, reason in (
        (old := OldTensor.of(DY), old, "capsule has no version"),
        (array := JaxArray.of(DY), Proxy(array), "capsule has no version"),
        (copied := Tensor.of(DY), Relabelled(copied, flags=COPIED), "only a copy"),
        (inference, inference, "is an inference tensor"),
    ):
        with pytest.raises(poolkit.InvalidArgumentError, match=f"out must be writable .*{reason}"):
            pool(x, out=given)
        assert_array_equal(tensor.numpy(), DY)
        assert_array_equal(values_of(pool(given, padding=1)), pool(DY, padding=1))


@pytest.mark.parametrize("kind", [TorchTensor, CuPyArray])
def test_releases_from_before_dlpack_had_versions_are_still_written_to(kind, monkeypatch):
    versioned = kind.__dlpack__
    monkeypatch.setattr(kind, "__dlpack__", lambda self, stream: versioned(self, stream=stream))
    assert_array_equal(pool(kind.of(X), out=kind.of(DY)).numpy(), pool(X))


def test_an_unknown_major_version_and_a_dual_tensor_are_refused():
    dual = TorchTensor.of(X)
    dual.tangent = TorchTensor.of(X)
    with pytest.raises(poolkit.InvalidArgumentError, match="x has a forward-mode tangent"):
        pool(dual)
    with pytest.raises(poolkit.InvalidArgumentError, match=r"x cannot .* major version is 2"):
        pool(Relabelled(Tensor.of(X), major=2))


def test_out_must_hold_the_same_kind_of_float8():
    x = TorchTensor.of(X.astype(ml_dtypes.float8_e5m2))
    out = TorchTensor.of(X.astype(ml_dtypes.float8_e4m3fn))
    with pytest.raises(poolkit.InvalidArgumentError, match="out must have DLPack type code 12"):
        poolkit.gather(x, [0], out=out)


def test_a_device_that_is_not_there():
    with pytest.raises(poolkit.DeviceError, match="cuda:2 is not available: the driver shows 2"):
        pool(Tensor(X, 2))


def test_a_bad_index_is_reported_or_skipped():
    x, indices = TorchTensor.of(X), TorchTensor.of([0, 4])
    with pytest.raises(poolkit.InvalidArgumentError, match=r"^gather: indices.* but is 4"):
        poolkit.gather(x, indices, 3)
    y = poolkit.gather(x, indices, 3, check=False)
    assert runtime.is_busy(TorchTensor.stream)
    assert y.numpy().ravel().tolist() == [1, 0, 3, 0]


@pytest.mark.parametrize("kind", [TorchTensor, JaxArray])
def test_a_result_that_does_not_fit_leaves_no_trace(kind):
    x = kind.of(X)
    with pytest.raises(MemoryError, match=r"^adaptive_avg_pool: out of memory on cuda:0 for a"):
        poolkit.adaptive_avg_pool(x, 2**20, layout="NCHW")
    assert_array_equal(pool(x).numpy(), pool(X))
