"""Every op through the `poolkit` command. test_command.py has the file formats."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import poolkit
from poolkit.cli import main
from poolkit.cli._samples import inputs_for
from samples import SAMPLES, X, plan_of
from test_command import RGB, printed, refusal, run

every_op = pytest.mark.parametrize("op", SAMPLES)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(**arrays):
    for name, array in arrays.items():
        np.save(name, array)
    return [f"{name}.npy" for name in arrays]


def problem_of(op):
    """Without what the files say."""
    given = ("dtype=", "other_shape=", *(() if SAMPLES[op].input_shape else ("shape=",)))
    return " ".join(word for word in str(plan_of(op)).split() if not word.startswith(given))


@every_op
def test_run(op):
    files = saved(**SAMPLES[op].arrays)
    assert_array_equal(run(problem_of(op), *files), SAMPLES[op].expected, strict=True)
    assert_array_equal(run(str(plan_of(op)), *files), SAMPLES[op].expected, strict=True)


@every_op
def test_too_few_files(capsys, op):
    assert f"({', '.join(SAMPLES[op].arrays)}), but 0" in refusal(capsys, problem_of(op))


@every_op
def test_explain_and_bench(capsys, monkeypatch, op):
    monkeypatch.setattr("poolkit.cli._bench._SECONDS", 0)
    lines = printed(capsys, "bench", str(plan_of(op)))
    assert "GB/s" in lines.pop("time")
    assert lines == printed(capsys, "explain", str(plan_of(op)))
    shape = "[count, 4]" if op == "where" else str(list(SAMPLES[op].expected.shape))
    assert (lines["problem"], lines["output shape"]) == (str(plan_of(op)), shape)


@pytest.mark.parametrize(
    "problem",
    [
        "max_unpool shape=2,5,3,4 layout=nhwc output_size=11,2",
        "max_unpool_grad shape=2,3,9 layout=NCL output_size=20",
        "gather shape=3,50,2 other_shape=9,9 axis=-2 dtype=bytes16",
        "crop_and_resize shape=9,7,3 other_shape=40,4 layout=HWN crop_size=2 dtype=u8",
        "roi_align shape=3,9,30 other_shape=9,4 layout=NHW output_size=2 aligned=1 spatial_scale=2",
        "where shape=100 dtype=bool",
    ],
)
def test_benchmark_inputs_are_valid_and_varied(problem):
    plan = poolkit.plan_from_string(problem)
    inputs = inputs_for(plan)
    assert all(len(np.unique(array)) > 1 for array in inputs)
    assert len(np.unique(plan(*inputs))) > 10


@pytest.mark.parametrize(
    "problem",
    [
        "max_unpool shape=2,3 layout=CW output_size=0",
        "max_unpool shape=2,0 layout=CW output_size=4",
        "roi_align shape=0,4,4 other_shape=0,4 layout=NHW output_size=2 aligned=1",
        "reduce_window shape= reducer=sum window= dtype=i8",
        "gather shape=3 other_shape=",
        "equal shape= dtype=c64",
    ],
)
def test_bench_of_nothing_and_of_rank_zero(capsys, monkeypatch, problem):
    monkeypatch.setattr("poolkit.cli._bench._SECONDS", 0)
    assert "GB/s" in printed(capsys, "bench", problem)["time"]


def test_help_lists_every_op_with_its_files_and_keys(capsys):
    with pytest.raises(SystemExit):
        main(["run", "--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert all(f" {op} ({', '.join(SAMPLES[op].arrays)})" in text for op in SAMPLES)
    assert " lp_pool (x) layout window strides padding dilation ceil_mode p lp_pool_grad" in text
    assert text.endswith("gather (x, indices) axis other_shape")


@pytest.mark.parametrize("op", ["min_pool", "adaptive_max_pool"])
def test_indices_are_written_and_read(op):
    run(problem_of(op), *saved(x=X), "--indices", "i.npy")
    backward = SAMPLES[f"{op}_grad"]
    files = saved(x=np.zeros_like(X), dy=backward.arrays["dy"])
    dx = run(problem_of(f"{op}_grad"), *files, "--indices", "i.npy")
    assert_array_equal(dx, backward.expected, strict=True)


@pytest.mark.parametrize("op", ["max_unpool", "gather", "roi_align_grad"])
def test_a_stated_dtype_leaves_boxes_and_indices_alone(op):
    result = run(problem_of(op), "dtype=f16", *saved(**SAMPLES[op].arrays))
    assert_array_equal(result, SAMPLES[op].expected.astype(np.float16), strict=True)


def test_boxes_keep_their_precision():
    ramp = np.array([[[-4096, 4096]]])
    files = saved(x=ramp, boxes=[[0, 0.5 + 2**-13, 0, 0.5 + 2**-13]], samples=[0])
    assert run("crop_and_resize layout=NHW crop_size=1 dtype=f16", *files).item() == 1


def test_dy_of_integer_crops_stays_floating():
    op = "crop_and_resize_grad_boxes"
    files = saved(**{**SAMPLES[op].arrays, "x": X.astype(np.int8)})
    assert_array_equal(run(problem_of(op), "dtype=i16", *files), SAMPLES[op].expected, strict=True)


def test_pictures_are_pooled_as_floats_and_arrays_as_they_are():
    Image.fromarray(RGB).save("in.png")
    means = RGB.reshape(4, 2, 6, 2, 3).mean(axis=(1, 3), dtype=np.float32)
    rounded = np.floor(means + 0.5).astype(np.uint8)
    assert_array_equal(run("avg_pool window=2", "in.png"), means, strict=True)
    assert_array_equal(run("avg_pool window=2 dtype=u8", "in.png"), rounded, strict=True)
    assert_array_equal(run("avg_pool window=2 layout=HWC", *saved(x=RGB)), rounded, strict=True)


@pytest.mark.parametrize(
    ("problem", "arrays", "expected"),
    [
        ("crop_and_resize crop_size=8,12", {"boxes": [[0.0, 1, 1, 0]], "n": [0]}, RGB[:, ::-1]),
        ("roi_align output_size=3 aligned=1", {"boxes": [[2.0, 1, 5, 4]], "n": [0]}, RGB[1:4, 2:5]),
        ("reduce_window reducer=max window=1,1,3", {}, RGB.max(axis=2)),
        ("gather axis=2", {"indices": [2, 1, 0]}, RGB[..., ::-1]),
        ("gather axis=2", {"indices": 1}, RGB[..., 1]),
        ("greater", {"level": 127}, 255 * (RGB > 127)),
    ],
)
def test_from_picture_to_picture(problem, arrays, expected):
    Image.fromarray(RGB).save("in.png")
    assert main(["run", problem, "in.png", *saved(**arrays), "-o", "out.png"]) == 0
    assert_array_equal(np.asarray(Image.open("out.png")), expected)


@pytest.mark.parametrize(
    ("op", "words", "output", "message"),
    [
        ("where", "", "y.png", "the result of where is not a picture"),
        ("crop_and_resize_grad_boxes", "", "y.png", "is not a picture"),
        ("gather", "", "y.png", "a PNG holds one picture"),
        ("gather", "other_shape=3", "y.npy", "indices must have shape [3]"),
        ("gather", "layout=NCHW", "y.npy", "but is 'layout'"),
        ("gather", "--indices i.npy", "y.npy", "--indices applies only to max_pool, "),
        ("roi_align", "other_shape=2,4", "y.npy", "boxes must have shape [2, 4]"),
        ("adaptive_max_pool", "return_indices=true", "y.npy", "needs --indices"),
    ],
)
def test_a_wrong_request(capsys, op, words, output, message):
    files = saved(**SAMPLES[op].arrays)
    assert message in refusal(capsys, problem_of(op), *words.split(), *files, output=output)
    assert not Path("i.npy").exists()


def test_floats_are_suggested_only_where_they_would_do(capsys):
    line = refusal(capsys, "where", *saved(x=RGB))
    assert "uint8" in line
    assert "float32" not in line
