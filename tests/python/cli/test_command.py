"""The `poolkit` command: its words, subcommands and errors."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from command import RGB, X, printed, refusal, run

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_an_empty_batch():
    np.save("x.npy", np.zeros((0, 4, 4, 1), np.float32))
    assert run("max_pool layout=NHWC window=2 strides=1 padding=same", "x.npy").shape == (
        0,
        4,
        4,
        1,
    )


def test_finding_nothing_is_no_error():
    np.save("x.npy", np.zeros(3, bool))
    assert run("where", "x.npy").shape == (0, 1)


def test_gradients_and_indices():
    np.save("x.npy", X)
    window = "layout=NCHW window=2"
    y = run(f"max_pool {window}", "x.npy", "--indices", "i.npy")
    np.save("dy.npy", y)
    dx = poolkit.max_pool_grad(X, y, 2, layout="NCHW")
    assert_array_equal(run(f"max_pool_grad {window}", "x.npy", "dy.npy"), dx)
    assert_array_equal(run(f"max_pool_grad {window}", "x.npy", "dy.npy", "--indices", "i.npy"), dx)
    assert_array_equal(run(f"max_pool_grad_grad {window}", "x.npy", "x.npy"), y)
    assert_array_equal(
        run(f"avg_pool_grad {window} shape=2,3,8,12", "dy.npy"), y.repeat(2, 2).repeat(2, 3) / 4
    )


@pytest.mark.parametrize(("dtype", "stored"), [("f64", np.float64), ("bf16", np.float32)])
def test_a_stated_dtype_converts(dtype, stored):
    np.save("x.npy", np.arange(4, dtype=np.uint8))
    assert_array_equal(
        run(f"avg_pool layout=W window=2 dtype={dtype}", "x.npy"),
        np.array([0.5, 2.5], stored),
        strict=True,
    )


@pytest.mark.parametrize(
    "words",
    [
        ["max-pool", "Layout=NCHW", "WINDOW=(3,2)"],
        ["max_pool", "layout=NCHW", "window=[3,", "2]"],
        ["max_pool layout=NCHW window=(3,", "2)", "ceil-mode=false"],
        ["max_pool", "window=[", "3", ",", "2", "] layout=NCHW"],
    ],
)
def test_a_problem_as_people_type_it(words):
    np.save("1.npy", X)
    assert_array_equal(run(*words, "1.npy"), poolkit.max_pool(X, (3, 2), layout="NCHW"))


def test_a_negative_number_in_a_split_list_is_no_flag(capsys):
    words = ["reduce_window", "shape=[4,", "6]", "reducer=max", "window=1", "padding=[0,", "-1]"]
    assert printed(capsys, "explain", *words)["output shape"] == "[4, 4]"


def test_words_after_a_pasted_verbose_line_count():
    np.save("x.npy", X)
    assert run("max_pool layout=NCHW window=2  # poolkit", "dtype=f16", "x.npy").dtype == np.float16


@pytest.mark.parametrize(
    ("arguments", "output", "message"),
    [
        ("max_pool layout=NCHW window=2 none.npy", "y.npy", "none.npy: No such file"),
        ("max_pool layout=NCHW window=2 .", "y.npy", "Is a directory"),
        ("max_pool layout=NCHW window=2", "y.npy", "one input file for each of (x)"),
        ("max_pool window=2 x.npy", "y.npy", "layout is required"),
        ("max_pool layout=NCHW window=2 strides=0 x.npy", "y.npy", "strides for dimension 2"),
        ("max_pool layout=NCHW window=2 stride=1 x.npy", "y.npy", "but is 'stride'"),
        ("max_pool layout=NCHW window=2 shape=1,1,2,2 x.npy", "y.npy", "x must have shape"),
        ("max_pool layout=NCHW window=2 return_indices=1 x.npy", "y.npy", "needs --indices"),
        ("max_pool layout=NCHW window=2 x.npy --indices y.npy", "y.npy", "other than the output"),
        (
            "max_pool layout=NCHW window=2 x.npy --indices no/i.npy",
            "y.npy",
            "cannot write no/i.npy",
        ),
        ("max_pool layout=NCHW window=2 x.npy", "y.gif", "must end in .npy, .png, .jpg"),
        ("max_pool layout=NCHW window=2 x.npy", "y.png", "one picture of 1 to 4 channels"),
        ("max_pool layout=HW window=1 signed.npy", "y.png", "values from 0 to 255"),
        ("max_pool layout=HW window=1 unit.npy", "y.png", "between 0 and 1"),
        ("max_pool layout=NCHW window=9 x.npy", "y.npy", "along H it is wider than the input's 8"),
        ("avg_pool layout=NCHW window=2,7 dilation=2 x.npy", "y.npy", "does not fit: along W"),
        ("reduce_window reducer=max window=3 x.npy", "y.npy", "does not fit: along axis 0"),
        ("lp_pool layout=HWC window=2 p=2 bytes.npy", "y.npy", "say dtype=float32"),
        ("max_pool layout=HW window=1 dtype=f16 large.npy", "y.npy", "cannot hold the input's"),
        ("space_to_depth layout=NCHW block=1 dtype=u8 x.npy", "y.npy", "cannot hold values of"),
        ("avg_pool_grad layout=NCHW window=2 x.npy", "y.npy", "needs the forward input's shape"),
    ],
)
def test_a_wrong_request(capsys, arguments, output, message):
    plane = X[0, 0]
    for name, array in {
        "x": X,
        "signed": plane,
        "unit": plane % 1,
        "large": plane * 1e6,
        "bytes": RGB,
    }.items():
        np.save(name, array)
    assert message in refusal(capsys, *arguments.split(), output=output)


def test_explain(capsys):
    lines = printed(
        capsys,
        "explain",
        "max_pool shape=1x8x8x3",
        "layout=NHWC",
        "window=3 strides=2 padding=same",
    )
    assert lines["output shape"] == "[1, 4, 4, 3]"
    assert lines["padding"] == "[(0, 0), (0, 1), (0, 1), (0, 0)]"
    assert lines["kernel"] == poolkit.plan_from_string(lines["problem"]).kernel


@pytest.mark.parametrize(
    "problem",
    [
        "max_pool window=2 return_indices=true dtype=bf16",
        "max_pool_grad window=2",
        "avg_pool_grad window=9",
        "depth_to_space block=2 dtype=bytes16",
    ],
)
def test_bench(capsys, problem):
    lines = printed(capsys, "bench", problem, "shape=4,8,8 layout=CHW", "--threads", "3")
    assert "GB/s" in lines["time"]
    assert "3 threads" in lines["time"]


def test_info(capsys):
    lines = printed(capsys, "info")
    assert lines["threads"] == str(poolkit.get_num_threads())
    assert lines["devices"].split(", ") == poolkit.devices()
    assert lines["cpu target"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [([], 2), (["run", "max_pool"], 2), (["explain", "max_pool window=2"], 1)],
)
def test_a_failing_process_prints_one_line(arguments, code):
    done = subprocess.run(
        [sys.executable, "-m", "poolkit", *arguments], capture_output=True, check=False
    )
    assert (done.returncode, len(done.stderr.splitlines()), done.stdout) == (code, 1, b"")


def test_saved_indices_of_a_narrow_type():
    for name, array in {"x": np.zeros(2), "dy": [3.0], "i": np.ones(1, np.uint8)}.items():
        np.save(name, array)
    dx = run("max_pool_grad layout=W window=2", "x.npy", "dy.npy", "--indices", "i.npy")
    assert dx.tolist() == [0, 3]
