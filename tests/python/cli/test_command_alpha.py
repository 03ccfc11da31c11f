"""Clear pixels lend no colour."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from command import COPY, RGB, run, saved, written
from file_bytes import deep_png

pytestmark = pytest.mark.usefixtures("empty_folder")

ONE_RED = np.uint8([[[255, 0, 0, 255], [0, 255, 0, 0]], [[0, 255, 0, 0], [0, 255, 0, 0]]])
# The first box is all of a picture for crop_and_resize, and the second for roi_align.
CROP, ROI = {"boxes": [[0.0, 0, 1, 1]], "n": [0]}, {"boxes": [[0.0, 0, 2, 2]], "n": [0]}
MEANS = [
    ("avg_pool window=2", {}),
    ("avg_pool window=2 dtype=u8", {}),
    ("avg_pool window=2 dtype=bf16", {}),
    ("avg_pool window=2 divisor=4", {}),
    ("avg_pool window=1,2,2 layout=NCDHW", {}),
    ("adaptive_avg_pool output_size=1", {}),
    ("global_avg_pool layout=CHW", {}),
    ("crop_and_resize crop_size=1", CROP),
    ("crop_and_resize crop_size=1 dtype=u8", CROP),
    ("roi_align output_size=1 aligned=true", ROI),
    ("roi_align output_size=1 aligned=true mode=max sampling_ratio=1", ROI),
]
OTHERS = [
    ("max_pool window=2", {}),
    ("max_pool window=2 dtype=u8", {}),
    ("max_pool window=2 dtype=bool", {}),
    ("min_pool window=2", {}),
    ("lp_pool window=2 p=3", {}),
    ("adaptive_max_pool output_size=3", {}),
    ("global_max_pool", {}),
    ("avg_pool window=3 padding=1 count_include_pad=true", {}),
    ("roi_align output_size=2 aligned=false mode=onnx_max", ROI),
    *((f"reduce_window reducer={name} window=2,2,1", {}) for name in ("max", "min", "sum")),
]


def picture(pixels):
    Image.fromarray(np.uint8(pixels)).save("in.png")
    return "in.png"


@pytest.mark.parametrize(("problem", "arrays"), MEANS)
def test_one_red_pixel_among_clear_green_ones(problem, arrays):
    written("out.png", problem, picture(ONE_RED), *saved(**arrays))
    assert np.asarray(Image.open("out.png")).tolist() == [[[255, 0, 0, 64]]]


@pytest.mark.parametrize(("problem", "arrays"), MEANS + OTHERS)
def test_the_colour_of_a_clear_pixel_changes_nothing(problem, arrays):
    random = np.random.default_rng(1)
    alpha = random.choice([0, 0, 90, 255], (8, 12, 1))
    first, second = (
        run(problem, picture(np.dstack([np.where(alpha, RGB, hidden), alpha])), *saved(**arrays))
        for hidden in (0, random.integers(256, size=RGB.shape))
    )
    assert first.any()
    assert_array_equal(first, second, strict=True)


@pytest.mark.parametrize(
    "problem",
    [
        "avg_pool window=2",
        "avg_pool window=2 dtype=u8",
        "avg_pool window=2 divisor=3",
        "lp_pool window=2 p=3",
        "max_pool window=2",
        "min_pool window=2",
        "reduce_window reducer=sum window=2,2,1 strides=2,2,1",
        "reduce_window reducer=sum window=2,2,1 strides=2,2,1 dtype=u8",
    ],
)
def test_windows_that_are_opaque_pool_as_without_alpha(problem):
    alpha = np.full((8, 12), 255)
    alpha[0, 0] = 0
    plain = run(problem, picture(RGB))
    assert_allclose(run(problem, picture(np.dstack([RGB, alpha])))[1:, :, :3], plain[1:], 1e-6)


def test_colours_weigh_as_much_as_their_alpha():
    pixels = [[[200, 255], [100, 85], [50, 0], [70, 0]]]
    assert run("avg_pool window=1,2", picture(pixels)).tolist() == [[[175, 170], [0, 0]]]
    assert run("max_pool window=1,2", "in.png").tolist() == [[[200, 255], [0, 0]]]
    assert run("min_pool window=1,2", "in.png").tolist() == [[[100, 85], [0, 0]]]


def test_the_index_of_a_maximum_is_a_visible_pixel():
    run("max_pool window=1,2", picture([[[250, 0], [0, 9]]]), "--indices", "i.npy")
    assert np.load("i.npy").tolist() == [[[1, 1]]]


def test_counted_padding_is_clear():
    problem = "avg_pool window=1,2 padding=0,0:1 count_include_pad=true"
    assert run(problem, picture([[[200, 255]]])).tolist() == [[[200, 127.5]]]


def test_a_crop_outside_the_picture_has_the_extrapolation_value():
    files = saved(boxes=[[0.5, 0.5, 0.5, 2]], n=[0])
    crop = run("crop_and_resize crop_size=1,2 extrapolation_value=9", picture(ONE_RED), *files)
    assert crop.tolist() == [[[[255, 0, 0, 63.75], [9, 9, 9, 9]]]]


def test_sixteen_bits():
    Path("in.png").write_bytes(deep_png(np.array([[[60001, 65535], [3, 21845], [9, 0], [9, 0]]])))
    assert run(COPY, written("out.png", "global_avg_pool", "in.png")).tolist() == [[[45002, 21845]]]


def test_a_palettes_clear_entry():
    image = Image.fromarray(np.uint8([[0, 1], [1, 1]]), "P")
    image.putpalette([255, 0, 0, 0, 255, 0])
    image.save("in.png", transparency=1)
    assert run("avg_pool window=2", "in.png").tolist() == [[[255, 0, 0, 63.75]]]


@pytest.mark.parametrize(
    ("kinds", "pixels", "mean"),
    [
        (["unassalpha"], [[200, 255], [100, 51]], [183, 153]),
        (["assocalpha"], [[200, 255], [20, 51]], [183, 153]),
        (["unspecified"], [[200, 255], [100, 51]], [150, 153]),
        (["unassalpha", "unspecified"], [[200, 255, 6], [100, 51, 0]], [183, 153, 5]),
    ],
)
def test_a_tiff_says_which_channel_is_alpha(kinds, pixels, mean):
    tifffile.imwrite("in.tif", np.uint8([pixels]), photometric="minisblack", extrasamples=kinds)
    written("out.tif", "global_avg_pool", "in.tif")
    assert tifffile.imread("out.tif").ravel().tolist() == mean
    assert run(COPY, "out.tif").tolist() == [[mean]]


def test_arrays_and_ops_that_move_pixels_know_no_alpha():
    mean = run("avg_pool layout=HWC window=2", *saved(x=ONE_RED))
    assert mean.tolist() == [[[64, 191, 0, 64]]]
    for name in ("out.png", "out.webp", "out.tif"):
        assert_array_equal(Image.open(written(name, COPY, picture(ONE_RED))), ONE_RED)
