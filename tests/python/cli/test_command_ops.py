"""Every op through the `poolkit` command. test_command_files.py has the file formats."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import poolkit
from command import RGB, printed, refusal, run, saved
from poolkit.cli import main
from poolkit.cli._samples import inputs_for
from samples import SAMPLES, X, ops_with, plan_of

every_op = pytest.mark.parametrize("op", SAMPLES)


pytestmark = pytest.mark.usefixtures("empty_folder")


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
    assert " gather (x, indices) axis other_shape window_filter (x) reducer window " in text
    assert text.endswith(" block axes edge rank ddof missing min_count result_dtype")


@pytest.mark.parametrize("op", ["min_pool", "adaptive_max_pool"])
@pytest.mark.parametrize(("words", "dtype"), [("", np.int64), (" compact_indices=true", np.uint8)])
def test_indices_are_written_and_read(op, words, dtype):
    run(problem_of(op) + words, *saved(x=X), "--indices", "i.npy")
    assert np.load("i.npy").dtype == dtype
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
    rounded = np.rint(means).astype(np.uint8)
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
        ("gather", "", "y.png", "a PNG holds values from 0 to 255"),
        ("gather", "other_shape=3", "y.npy", "indices must have shape [3]"),
        ("gather", "layout=NCHW", "y.npy", "but is 'layout'"),
        ("gather", "--indices i.npy", "y.npy", "--indices applies only to max_pool, "),
        ("roi_align", "other_shape=2,4", "y.npy", "boxes must have shape [2, 4]"),
        ("adaptive_max_pool", "return_indices=true", "y.npy", "needs --indices"),
        ("max_pool", "compact_indices=true", "y.npy", "compact_indices needs --indices"),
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


@pytest.mark.parametrize("words", ["", "dtype=bool"])
def test_masks_that_greater_writes_are_read_back(words):
    Image.fromarray(RGB).save("in.png")
    assert main(["run", "greater", "in.png", *saved(level=127), "-o", "mask.png"]) == 0
    mask, odd = RGB > 127, RGB % 2 == 1
    assert_array_equal(run(f"where {words}", "mask.png"), np.argwhere(mask), strict=True)
    for files in (["mask.png", *saved(odd=odd)], ["odd.npy", "mask.png"]):
        assert_array_equal(run(f"logical_and {words}", *files), mask & odd, strict=True)


def test_any_value_of_a_picture_but_zero_is_true():
    Image.fromarray(np.array([[0, 0, 1, 0, 256, 0]], np.uint16)).save("in.png")
    assert run("where", "in.png").tolist() == [[0, 2, 0], [0, 4, 0]]
    assert main(["run", "max_pool window=1,2 dtype=bool", "in.png", "-o", "out.png"]) == 0
    assert np.asarray(Image.open("out.png")).tolist() == [[0, 255, 255]]


def test_an_array_of_numbers_is_no_mask(capsys):
    assert "cannot hold values of uint8" in refusal(capsys, "where dtype=bool", *saved(x=RGB))


@pytest.mark.parametrize("command", ["explain", "bench"])
@pytest.mark.parametrize(
    ("op", "dtype"), [("where", "bool"), ("logical_and", "bool"), ("equal", "float32")]
)
def test_the_default_dtype_is_one_that_the_op_takes(capsys, monkeypatch, command, op, dtype):
    monkeypatch.setattr("poolkit.cli._bench._SECONDS", 0)
    assert printed(capsys, command, op, "shape=3,4")["problem"].endswith(f"dtype={dtype}")
    assert poolkit.plan_from_string(f"{op} shape=3,4").dtype == dtype


@pytest.mark.parametrize("level", [np.float32(99.5), np.float64(99.5), np.uint8(99), np.int64(-1)])
def test_a_picture_on_either_side_of_a_comparison(level):
    Image.fromarray(RGB).save("in.png")
    (file,) = saved(level=level)
    assert_array_equal(run("greater", "in.png", file), np.greater(RGB, level), strict=True)
    assert_array_equal(run("greater", file, "in.png"), np.greater(level, RGB), strict=True)


def test_a_level_is_not_rounded_to_a_pictures_value():
    Image.fromarray(np.uint8([[99, 100, 101]])).save("in.png")
    assert run("greater", "in.png", *saved(level=100 - 1e-9)).ravel().tolist() == [0, 1, 1]


def test_a_picture_as_dy():
    Image.fromarray(RGB).save("dy.png")
    dx = run("max_pool_grad window=1", *saved(x=np.zeros(RGB.shape, np.float32)), "dy.png")
    assert_array_equal(dx, RGB.astype(np.float32), strict=True)


def test_a_picture_as_indices():
    Image.fromarray(RGB).save("in.png")
    table = np.linspace(1, 0, 256)
    assert_array_equal(run("gather", *saved(table=table), "in.png"), table[RGB], strict=True)


@pytest.mark.parametrize("op", [*ops_with("boxes"), "gather", "max_unpool", "max_unpool_grad"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.uint64])
def test_boxes_and_indices_of_any_integer_type(op, dtype):
    arrays = {
        name: np.asarray(array, dtype) if name in ("boxes", "box_indices", "indices") else array
        for name, array in SAMPLES[op].arrays.items()
    }
    assert_array_equal(run(problem_of(op), *saved(**arrays)), SAMPLES[op].expected, strict=True)


@pytest.mark.parametrize("index", [np.uint64(2**64 - 1), 0.5])
def test_indices_are_never_cut(capsys, index):
    files = saved(y=[1.0], indices=[index])
    assert "indices must have dtype" in refusal(capsys, "max_unpool layout=W output_size=2", *files)
