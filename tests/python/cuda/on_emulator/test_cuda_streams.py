"""Which stream an op runs on, what waits for what, how long tensors live, and graph capture."""

import os
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import runtime
from numpy.testing import assert_array_equal
from stand_ins import (
    CuPyArray,
    JaxArray,
    OldTensor,
    OutOfMemoryError,
    StandardTensor,
    Tensor,
    TensorFlowTensor,
    TorchTensor,
    on_stream,
    values_of,
)

import poolkit
from samples import CUDA_OPS, POOL, SAMPLES, X, call

WITH_STREAMS = [TorchTensor, CuPyArray]
WITHOUT_STREAMS = [JaxArray, StandardTensor, OldTensor, Tensor]
Y = SAMPLES["max_pool"].expected


def pool(x, **options):
    return poolkit.max_pool(x, **POOL, **options)


def is_freed_soon(memory):
    deadline = time.monotonic() + 30
    while memory() is not None and time.monotonic() < deadline:
        time.sleep(0.001)
    return memory() is None


@pytest.mark.parametrize("kind", WITH_STREAMS)
def test_an_op_is_queued_on_the_current_stream_alone(kind):
    x = kind.of(X)
    y = pool(x)
    assert runtime.is_busy(kind.stream)
    assert not runtime.is_busy(runtime.DEFAULT)
    assert not np.array_equal(x.memory, X), "the host waited"
    assert_array_equal(y.numpy(), Y)


@pytest.mark.parametrize("kind", WITH_STREAMS)
@pytest.mark.parametrize("default", [0, 2])
def test_the_default_streams(kind, default):
    with on_stream(kind, default):
        y = pool(kind.of(X))
        assert runtime.is_busy(default)
        assert_array_equal(y.numpy(), Y)


@pytest.mark.parametrize("kind", WITHOUT_STREAMS)
def test_without_a_current_stream_the_host_does_not_wait_either(kind):
    x = kind.of(X)
    y = pool(x)
    assert not np.array_equal(x.memory, X), "the host waited"
    assert_array_equal(values_of(y), Y)


def test_any_consumer_follows_the_op_unless_it_declines():
    y = pool(Tensor.of(X))
    with on_stream(TorchTensor, -1):
        assert not np.array_equal(TorchTensor.from_dlpack(y).memory, Y)
    assert_array_equal(CuPyArray.from_dlpack(y).numpy(), Y)


@pytest.mark.parametrize("first", [*WITH_STREAMS, JaxArray])
@pytest.mark.parametrize("second", [*WITH_STREAMS, *WITHOUT_STREAMS, TensorFlowTensor])
def test_an_input_that_is_dropped_outlasts_the_op(first, second):
    result = poolkit.greater(first.of(X), second.of(np.ones_like(X)))
    runtime.finish(second.stream)  # Overwrites what that library has got back.
    assert type(result) is first
    assert_array_equal(result.numpy(), X > 1)


def test_another_librarys_later_write_follows_the_op():
    ones = CuPyArray.of(np.ones_like(X))
    result = poolkit.greater(TorchTensor.of(X), ones)
    ones.assign(9)
    runtime.finish(CuPyArray.stream)
    assert_array_equal(result.numpy(), X > 1)


@pytest.mark.parametrize("source", [*WITH_STREAMS, JaxArray])
@pytest.mark.parametrize("kind", [*WITH_STREAMS, Tensor])
def test_out_is_written_in_its_own_librarys_order(source, kind):
    out = kind.of(0 * Y)
    pool(source.of(X), out=out)
    assert np.array_equal(out.memory, Y) == (kind is Tensor), "only an unknown library must wait"
    assert_array_equal(out.numpy(), Y)


def test_poolkits_own_tensor_as_out_of_an_op_on_another_stream():
    out = pool(Tensor.of(-X))
    pool(TorchTensor.of(X), out=out)
    assert_array_equal(values_of(out), Y)


@pytest.mark.parametrize("kind", WITH_STREAMS)
def test_a_library_that_frees_in_order_gets_its_memory_back_at_once(kind):
    x = kind.of(X)
    memory = weakref.ref(x.memory)
    y = pool(x)
    del x
    assert memory() is None
    assert_array_equal(y.numpy(), Y)


@pytest.mark.parametrize("kind", WITHOUT_STREAMS)
def test_other_inputs_are_held_until_the_op_ends_and_no_longer(kind):
    x = kind.of(X)
    memory = weakref.ref(x.memory)
    y = pool(x)
    del x
    time.sleep(0.02)
    assert memory() is not None
    assert_array_equal(values_of(y), Y)
    assert is_freed_soon(memory)


def test_release_inputs_waits_and_lets_go():
    x = JaxArray.of(X)
    memory = weakref.ref(x.memory)
    y = pool(x)
    del x
    poolkit.release_inputs()
    assert memory() is None
    assert_array_equal(y.memory, Y)


def test_a_dropped_result_outlasts_the_ops_that_read_it():
    half = pool(Tensor.of(X))
    result = poolkit.greater(TorchTensor.of(np.float32(3)), half)
    del half
    assert_array_equal(result.numpy(), Y < 3)


@pytest.mark.parametrize("kind", WITH_STREAMS)
@pytest.mark.parametrize("op", [op for op in CUDA_OPS if op != "where"])
def test_a_captured_op_runs_only_when_replayed(kind, op):
    arrays, _, expected, _ = SAMPLES[op]
    tensors = {name: kind.of(np.zeros_like(array)) for name, array in arrays.items()}
    runtime.finish(kind.stream)
    with runtime.capture(kind.stream) as replay:
        result = call(op, **tensors)
    assert not runtime.is_busy(kind.stream)
    for name, array in arrays.items():
        tensors[name].assign(array)
    replay()
    assert_array_equal(result.numpy(), expected)


def test_what_cannot_be_captured_is_refused_and_leaves_the_capture_intact():
    x, mask, other = TorchTensor.of(X), TorchTensor.of(X > 0), JaxArray.of(X)
    out = CuPyArray.of(Y)
    with runtime.capture(TorchTensor.stream) as replay:
        for attempt, message in (
            (lambda: poolkit.where(mask), "where: stream must be waited for"),
            (lambda: poolkit.gather(x, [0]), "gather: indices must be a CUDA tensor while"),
            (lambda: poolkit.equal(x, other), "equal: b must be on the same stream"),
            (lambda: poolkit.equal(other, x), "equal: b must be on the same stream"),
            (lambda: pool(x, out=out), "max_pool: out must be on the same stream"),
        ):
            with pytest.raises(poolkit.UnsupportedError, match=f"^{message}"):
                attempt()
        result = poolkit.greater(x, 1)
    replay()
    assert_array_equal(result.numpy(), X > 1)


def test_watching_held_inputs_does_not_ruin_a_capture():
    y, x = pool(JaxArray.of(X)), TorchTensor.of(X)
    with runtime.capture(TorchTensor.stream) as replay:
        time.sleep(0.02)
        captured = pool(x)
    replay()
    assert_array_equal(captured.numpy(), y.numpy())


def test_a_failed_step_is_reported_under_the_ops_name():
    x, y = TorchTensor.of(X), CuPyArray.of(X)
    with on_stream(CuPyArray, 12345), pytest.raises(poolkit.DeviceError) as info:
        poolkit.equal(x, y)
    assert str(info.value).startswith("equal: could not use the stream: invalid resource handle")
    assert info.value.op == "equal"
    assert poolkit.equal(x, y).numpy().all()


@pytest.mark.parametrize(("setting", "is_busy"), [("1", False), ("0", True)])
def test_poolkit_cuda_sync_and_exit_with_a_held_input(setting, is_busy):
    script = (
        "import numpy as np, poolkit, runtime, stand_ins\n"
        "stand_ins.Tensor.stream = runtime.new_stream()\n"
        "y = poolkit.max_pool(stand_ins.Tensor.of(np.ones(4)), 2, layout='W')\n"
        "print(runtime.is_busy(runtime.DEFAULT))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "POOLKIT_CUDA_SYNC": setting},
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, str(is_busy), "")


WIDE = {"window": (2, 800), "strides": 1, "layout": "HW"}
SERIES = np.arange(2700, dtype=np.float32).reshape(3, 900) % 911


@pytest.mark.parametrize("kind", WITH_STREAMS)
def test_scratch_comes_from_the_library_and_goes_back_in_stream_order(kind, monkeypatch):
    x, empty, lent = kind.of(SERIES), kind.empty, []

    def record(shape, dtype, strides=None):
        tensor = empty(shape, dtype, strides)
        if tensor.dtype == np.uint8:
            lent.append(weakref.ref(tensor.memory))
        return tensor

    monkeypatch.setattr(kind, "empty", record)
    monkeypatch.setattr(sys.modules["cupy"], "empty", record)
    y = poolkit.max_pool(x, **WIDE)
    assert runtime.is_busy(kind.stream)
    assert lent
    assert [memory() for memory in lent] == [None] * len(lent)
    assert_array_equal(y.numpy(), poolkit.max_pool(SERIES, **WIDE))


@pytest.mark.parametrize(
    ("raised", "expected", "message"),
    [
        (OutOfMemoryError, MemoryError, r"max_pool: could not allocate \d+ bytes of scratch"),
        (KeyError, KeyError, "as it was raised"),
    ],
)
def test_a_library_that_has_no_scratch_to_give(raised, expected, message, monkeypatch):
    def refuse(*arguments, **options):
        raise raised("as it was raised")

    x, out = TorchTensor.of(SERIES), TorchTensor.empty((2, 101), np.float32)
    monkeypatch.setattr(sys.modules["torch"], "empty", refuse)
    with pytest.raises(expected, match=message):
        poolkit.max_pool(x, **WIDE, out=out)
