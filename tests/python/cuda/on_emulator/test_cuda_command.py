"""The command line with --device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import poolkit
from poolkit.cli import _bench, main
from samples import ARGMAX, AT_MAXIMA, CUDA_OPS, DY, SAMPLES, X, plan_of

pytestmark = pytest.mark.usefixtures("empty_folder")


def run(problem, arrays, *options):
    for name, array in arrays.items():
        np.save(name, array)
    files = [f"{name}.npy" for name in arrays]
    assert main(["run", problem, *files, "-o", "result.npy", "--device", "cuda:1", *options]) == 0
    return np.load("result.npy")


@pytest.mark.parametrize("op", CUDA_OPS)
def test_run(op, monkeypatch):
    devices, real_call = set(), poolkit.Plan.__call__

    def call(plan, *tensors, **options):
        devices.update(tensor.device for tensor in tensors)
        return real_call(plan, *tensors, **options)

    monkeypatch.setattr(poolkit.Plan, "__call__", call)
    arrays, _, expected, _ = SAMPLES[op]
    assert_array_equal(run(str(plan_of(op)), arrays), expected, strict=True)
    assert devices == {"cuda:1"}


def test_indices_are_written_and_read():
    run("max_pool layout=NCHW window=2", {"x": X}, "--indices", "i.npy")
    assert_array_equal(np.load("i.npy"), ARGMAX, strict=True)
    dx = run("max_pool_grad layout=NCHW window=2", {"x": 0 * X, "dy": DY}, "--indices", "i.npy")
    assert_array_equal(dx, AT_MAXIMA)


def test_types_that_numpy_or_dlpack_lacks():
    assert run("max_pool layout=NCHW window=2 dtype=bf16", {"x": X}).ravel().tolist() == [5, 2]
    days = np.arange(4).astype("datetime64[D]")
    assert_array_equal(run("gather", {"x": days, "indices": [3, 1]}), days[[3, 1]], strict=True)


def test_clear_pixels_lend_no_colour():
    Image.fromarray(np.uint8([[[255, 0, 0, 255], [0, 255, 0, 0]], [[0, 255, 0, 0]] * 2])).save(
        "a.png"
    )
    assert run("avg_pool window=2", {}, "a.png").tolist() == [[[255, 0, 0, 63.75]]]
    assert run("max_pool window=2", {}, "a.png").tolist() == [[[255, 0, 0, 255]]]


def test_an_empty_batch():
    assert run("max_pool layout=NCHW window=2", {"x": X[:0]}).shape == (0, 1, 1, 2)


@pytest.mark.parametrize("op", ["max_pool", "roi_align", "where"])
def test_bench(op, capsys, monkeypatch):
    monkeypatch.setattr(_bench, "_SECONDS", 0)
    monkeypatch.setattr(_bench, "_CUDA_BATCH", 2)
    assert main(["bench", str(plan_of(op)), "--device", "cuda"]) == 0
    printed = capsys.readouterr().out
    assert printed.endswith("GB/s (cuda:0)\n")
    assert "kernel:" not in printed


def test_info(capsys):
    assert poolkit.devices() == ["cpu", "cuda:0", "cuda:1"]
    assert main(["info"]) == 0
    assert capsys.readouterr().out.endswith("devices:      cpu, cuda:0, cuda:1\n")
