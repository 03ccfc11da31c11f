"""The pictures that the command writes, their colour profiles, and what a format cannot hold."""

import io
from pathlib import Path

import numpy as np
import pytest
import pyvips
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

from command import COPY, RGB, refusal, run, saved, written
from file_bytes import deep_png

pytestmark = pytest.mark.usefixtures("empty_folder")

P3, GREY, INKS = (bytes(pyvips.Image.profile_load(name)) for name in ("p3", "sgrey", "cmyk"))
SUFFIXES = ["png", "jpg", "webp", "tif"]


def profile_of(name):
    with Image.open(name) as image:
        return image.info.get("icc_profile")


@pytest.mark.parametrize(
    ("name", "kind", "error"),
    [
        ("OUT.PNG", "PNG", 0),
        ("out.webp", "WEBP", 0),
        ("out.tiff", "TIFF", 0),
        ("out.jpg", "JPEG", 16),
        ("out.JPEG", "JPEG", 16),
    ],
)
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_the_extension_chooses_the_format(name, kind, error, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save("in.png")
    means = np.asarray(image).reshape(4, 2, 6, 2, -1).mean(axis=(1, 3)).squeeze()
    with Image.open(written(name, "avg_pool window=2", "in.png")) as result:
        assert result.format == kind
        assert_allclose(np.asarray(result.convert(mode)), np.rint(means), 0, error)


@pytest.mark.parametrize("source", SUFFIXES)
@pytest.mark.parametrize("target", SUFFIXES)
def test_the_profile_is_carried_over(source, target):
    Image.fromarray(RGB).save(f"in.{source}", icc_profile=P3)
    assert profile_of(written(f"out.{target}", "avg_pool window=2", f"in.{source}")) == P3


@pytest.mark.parametrize("target", SUFFIXES)
def test_a_grey_profile(target):
    Image.fromarray(np.full((8, 8), 100, np.uint8)).save("in.png", icc_profile=GREY)
    name = written(f"out.{target}", "max_pool window=2", "in.png")
    assert profile_of(name) == (None if target == "webp" else GREY)
    assert_allclose(run(COPY, name), 100, 0, 1)


@pytest.mark.parametrize(
    ("problem", "arrays", "kept"),
    [
        ("max_pool window=2 layout=NCHW", {}, True),
        ("crop_and_resize crop_size=2", {"boxes": [[0.0, 0, 1, 1]], "n": [0]}, True),
        ("reduce_window reducer=max window=2,2,1", {}, True),
        ("gather axis=1", {"indices": [1, 0]}, True),
        ("gather axis=2", {"indices": [0, 1, 2]}, True),
        ("gather axis=2", {"indices": [2, 1, 0, 3]}, False),
        ("gather axis=2", {"indices": 0}, False),
        ("reduce_window reducer=max window=1,1,2 padding=same", {}, False),
        ("depth_to_space block=2", {}, False),
        ("greater", {"level": 127}, False),
        ("max_pool window=2 dtype=bool", {}, False),
        ("max_pool_grad window=1", {"dy": np.full((8, 12, 4), 9.0)}, False),
    ],
)
def test_the_profile_stays_only_with_the_colours(problem, arrays, kept):
    Image.fromarray(RGB).convert("RGBA").save("in.png", icc_profile=P3)
    written("out.png", problem, "in.png", *saved(**arrays))
    assert profile_of("out.png") == (P3 if kept else None)


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize("profile", [GREY, P3[:100]], ids=["grey", "cut"])
def test_a_profile_that_cannot_be_the_pictures_does_not_stop_it(target, profile):
    Image.fromarray(RGB).save("in.jpg", icc_profile=profile)
    assert profile_of(written(f"out.{target}", COPY, "in.jpg")) is None


@pytest.mark.parametrize("name", ["in.jpg", "in.tif"])
def test_cmyk_is_converted_by_its_profile(name):
    Image.new("CMYK", (8, 8), (200, 30, 90, 20)).save(name, icc_profile=INKS)
    expected = ImageCms.profileToProfile(
        Image.open(name), io.BytesIO(INKS), ImageCms.createProfile("sRGB"), outputMode="RGB"
    )
    assert profile_of(written("out.png", COPY, name)) is None
    assert_allclose(np.asarray(Image.open("out.png"), int), np.asarray(expected, int), 0, 3)


def with_one(value, among):
    array = np.full((16, 16), among, np.float32)
    array[0, 0] = value
    return array


@pytest.mark.parametrize("output", ["y.png", "y.jpg", "y.webp"])
@pytest.mark.parametrize(
    ("array", "message"),
    [
        (with_one(1.01, 0.8), "runs from 0.8 to 1.01 and is on a scale between 0 and 1"),
        (with_one(-0.01, 0.8), "would round to black"),
        (with_one(0.3, -0.3), "would round to black"),
        (with_one(60, 0.8), "would round to black"),
        (with_one(2.2, 0.02), "would round to black"),
        (with_one(0.5, 2.5), "would round to black"),
        (with_one(1, 0), "would round to black"),
        (with_one(256, 9), "from 0 to 255, but the result runs from 9 to 256"),
        (with_one(np.inf, 9), "runs from 9 to inf"),
        (with_one(np.nan, 9), "has NaN"),
        (np.ones((1, 1), np.complex64), "cannot hold values of complex64"),
    ],
)
def test_values_that_eight_bits_cannot_hold(capsys, array, message, output):
    assert message in refusal(
        capsys, "gather", *saved(x=array, rows=range(len(array))), output=output
    )


@pytest.mark.parametrize("array", [with_one(255, 1e-3), with_one(2, 1), with_one(0, 0)])
def test_a_dark_array_that_rounding_does_not_ruin(array):
    written("out.png", "max_pool layout=HW window=1", *saved(x=array))
    assert_array_equal(Image.open("out.png"), np.rint(array))


def test_the_scale_of_a_picture_is_known_only_for_its_own_integers(capsys):
    Image.fromarray(np.uint8([[1, 1, 1, 0]])).save("in.png")
    assert np.asarray(Image.open(written("out.png", "global_avg_pool", "in.png"))) == 1
    files = saved(dy=np.full((1, 4, 1), 0.8))
    assert "black" in refusal(capsys, "max_pool_grad window=1", "in.png", *files, output="y.png")
    tifffile.imwrite("in.tif", with_one(1.01, 0.8))
    assert "black" in refusal(capsys, "max_pool window=2", "in.tif", output="y.png")


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_true_is_white(name):
    written(name, "max_pool layout=HW window=1", *saved(x=[[False, True]]))
    assert np.asarray(Image.open(name)).tolist() == [[0, 255]]


def test_an_opaque_picture_needs_no_alpha_in_a_jpeg():
    Image.new("RGBA", (8, 8), (90, 90, 90, 255)).save("in.png")
    written("out.jpg", "avg_pool window=3 padding=same", "in.png")
    assert_array_equal(Image.open("out.jpg"), np.full((3, 3, 3), 90, np.uint8), strict=True)


@pytest.mark.parametrize(
    ("words", "output", "message"),
    [
        ("max_pool window=1 alpha.png", "y.jpg", "a JPEG has no alpha"),
        ("max_pool window=1 deep.png", "y.jpg", "a JPEG holds 8 bits, but the input has 16"),
        ("max_pool window=1 deep.png", "y.webp", "a WebP holds 8 bits"),
        ("adaptive_max_pool output_size=1,16384 alpha.png", "y.webp", "at most 16383 pixels"),
        ("adaptive_max_pool output_size=65501,1 alpha.png", "y.jpg", "at most 65500 pixels"),
        ("adaptive_max_pool output_size=0 alpha.png", "y.tif", "has shape [0, 0, 4]"),
        ("max_pool window=1 pages.tif", "y.png", "a PNG holds one picture"),
        ("max_pool window=1 stains.tif", "y.png", "the last of 2 or 4 channels is alpha"),
        *(
            ("avg_pool window=2,3 alpha.png", output, "the window does not fit: along W")
            for output in ("y.npy", "y.png", "y.tif")
        ),
    ],
)
def test_what_a_format_cannot_hold(capsys, words, output, message):
    Image.new("RGBA", (2, 2), (1, 2, 3, 4)).save("alpha.png")
    Path("deep.png").write_bytes(deep_png(np.full((2, 2, 1), 7)))
    for name, axes in {"pages.tif": "ZYX", "stains.tif": "CYX"}.items():
        tifffile.imwrite(name, np.ones((2, 2, 2), np.uint8), imagej=True, metadata={"axes": axes})
    assert message in refusal(capsys, *words.split(), output=output)
