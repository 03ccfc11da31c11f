"""The command's TIFF files: pictures as editors save them, and stacks as microscopes do."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence

from command import COPY, RGB, X, refusal, run, saved, written
from file_bytes import picture_bytes, tiff_bytes
from poolkit.cli import _files
from poolkit.cli._failure import CommandError

pytestmark = pytest.mark.usefixtures("empty_folder")

STACK = np.random.default_rng(0).integers(0, 4096, (6, 8, 10), np.uint16)


def pages_by_pillow(pages, **options):
    first, *others = map(Image.fromarray, pages)
    return picture_bytes(first, "TIFF", save_all=True, append_images=others, **options)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"])
@pytest.mark.parametrize(
    ("mode", "shown"),
    [("1", "L"), ("L", "L"), ("LA", "LA"), ("P", "RGB"), ("RGB", "RGB"), ("RGBA", "RGBA")],
)
def test_a_picture(compression, mode, shown):
    image = Image.fromarray(RGB).convert(mode)
    image.save("in.tif", compression=compression)
    assert_array_equal(run(COPY, "in.tif"), np.atleast_3d(image.convert(shown)), strict=True)


@pytest.mark.parametrize(
    ("mode", "compression", "shown"),
    [("1", "group4", "L"), ("RGB", "jpeg", "RGB"), ("YCbCr", "jpeg", "RGB")],
)
def test_a_scan(mode, compression, shown):
    Image.fromarray(RGB).convert(mode).save("in.tif", compression=compression)
    assert_array_equal(run(COPY, "in.tif"), np.atleast_3d(Image.open("in.tif").convert(shown)))


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">", "compression": "lzw", "predictor": True},
        {"byteorder": ">"},
        {"bigtiff": True, "tile": (16, 16)},
        {"planarconfig": "separate"},
    ],
    ids=str,
)
def test_sixteen_bit_colour_however_it_is_stored(options):
    pixels = RGB.astype(np.uint16) * 251
    stored = pixels.transpose(2, 0, 1) if "planarconfig" in options else pixels
    tifffile.imwrite("in.tif", stored, photometric="rgb", **options)
    assert_array_equal(run(COPY, "in.tif"), pixels, strict=True)


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_zero_may_mean_white(dtype):
    tifffile.imwrite("in.tif", np.array([[0, 255]]).astype(dtype), photometric="miniswhite")
    assert run(COPY, "in.tif").tolist() == [[[255], [0]]]


def page_by_page(path):
    for page in STACK:
        tifffile.imwrite(path, page, append=True)


def with_a_thumbnail(path):
    tifffile.imwrite(path, STACK)
    tifffile.imwrite(path, RGB, append=True, subfiletype=1)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: tifffile.imwrite(path, STACK),
        lambda path: tifffile.imwrite(path, STACK[None, ..., None], photometric="minisblack"),
        lambda path: tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "ZYX"}),
        lambda path: tifffile.imwrite(path, STACK, ome=True, metadata={"axes": "ZYX"}),
        lambda path: Path(path).write_bytes(pages_by_pillow(STACK, compression="tiff_lzw")),
        page_by_page,
        with_a_thumbnail,
    ],
)
def test_a_stack_is_a_volume(save):
    save("in.tif")
    with Image.open(written("out.tif", "max_pool window=2", "in.tif")) as result:
        pages = np.array([np.asarray(page) for page in ImageSequence.Iterator(result)])
    assert_array_equal(pages, STACK.reshape(3, 2, 4, 2, 5, 2).max(axis=(1, 3, 5)), strict=True)


def test_pages_are_samples_in_a_layout_without_depth(capsys):
    tifffile.imwrite("in.tif", STACK)
    assert_array_equal(run("global_max_pool layout=NHW", "in.tif").ravel(), STACK.max(axis=(1, 2)))
    files = saved(boxes=[[0.0, 0, 1, 1]] * 2, pages=[4, 1])
    written("out.tif", "crop_and_resize crop_size=8,10", "in.tif", *files)
    assert_array_equal(tifffile.imread("out.tif"), STACK[[4, 1]], strict=True)
    assert "no axis for the pages" in refusal(capsys, "global_max_pool layout=HWC", "in.tif")


def test_a_hyperstack_keeps_its_times_and_channels_apart():
    stack = np.random.default_rng(0).integers(0, 256, (3, 4, 2, 6, 8), np.uint8)
    tifffile.imwrite("in.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    with tifffile.TiffFile(written("out.tif", "min_pool window=2", "in.tif")) as result:
        assert (result.is_imagej, result.series[0].axes) == (True, "TZCYX")
        expected = stack.reshape(3, 2, 2, 2, 3, 2, 4, 2).min(axis=(2, 5, 7))
        assert_array_equal(result.asarray(), expected, strict=True)


@pytest.mark.parametrize(
    "values",
    [
        np.int16([-300, -2]),
        np.uint32([1, 2**32 - 1]),
        np.int64([1, 2**62 + 1]),
        np.float32([0.25, 0.3]),
        np.float64([0, 1 + 2**-40]),
    ],
    ids=lambda values: values.dtype.name,
)
def test_a_tiffs_values_are_never_rounded(values):
    tifffile.imwrite("in.tif", values[None])
    written("out.tif", "global_max_pool", "in.tif")
    assert_array_equal(tifffile.imread("out.tif"), values[None, 1:], strict=True)


def test_a_stated_dtype_is_stored(capsys):
    Image.fromarray(np.uint8([[200, 201]])).save("in.png")
    written("out.tif", "global_avg_pool dtype=float32", "in.png")
    assert np.asarray(Image.open("out.tif")).tolist() == [[200.5]]
    line = refusal(capsys, "avg_pool window=1,2 divisor=1", "in.png", output="out.tif")
    assert "from 0 to 255, but the result runs from 401 to 401; say dtype=float32" in line


@pytest.mark.parametrize(
    ("problem", "array"),
    [
        ("max_pool window=1 layout=NCHW", X),
        ("max_pool window=1 layout=CHW", X[0].astype(np.float64)),
        ("reduce_window reducer=max window=1", STACK),
        ("reduce_window reducer=max window=1", RGB),
    ],
)
def test_an_array_is_stored_as_it_is(problem, array):
    written("out.tif", problem, *saved(x=array))
    assert_array_equal(tifffile.imread("out.tif"), array, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_no_small_extent_is_taken_for_another_axis(dtype):
    for shape in itertools.product((1, 3), (1, 2), (1, 3), (1, 3), (1, 3)):
        array = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
        written("out.tif", f"{COPY} layout=NDHWC", *saved(x=array))
        with tifffile.TiffFile("out.tif") as tiff:
            assert (tiff.pages[0].imagelength, tiff.pages[0].imagewidth) == shape[2:4], shape
        back = _files.read(Path("out.tif")).array
        assert back.shape == (*(pages for pages in shape[:2] if pages > 1), *shape[2:])
        assert_array_equal(back.reshape(shape), array, strict=True)


@pytest.mark.parametrize(
    "data",
    [
        tiff_bytes(STACK[:2, :2, :2], photometric="minisblack"),
        tiff_bytes(STACK[:2, :2, :2], imagej=True),
        pages_by_pillow(RGB[:3, :4], compression="tiff_lzw"),
        picture_bytes(Image.fromarray(RGB[:2, :2]), "TIFF", compression="tiff_lzw"),
    ],
    ids=["plain", "imagej", "lzw pages", "lzw colour"],
)
def test_a_cut_file_is_refused_unless_nothing_is_lost(capsys, data):
    path = Path("in.tif")
    path.write_bytes(data)
    whole = _files.read(path).array
    for length in range(4, len(data), 3):
        path.write_bytes(data[:length])
        try:
            assert_array_equal(_files.read(path).array, whole, strict=True, err_msg=f"{length}")
        except CommandError:
            continue
    path.write_bytes(data[: len(data) // 2])
    assert "it is truncated or damaged" in refusal(capsys, COPY, "in.tif")


def two_palettes():
    first, second = (Image.fromarray(pixels).quantize(4) for pixels in (RGB, ~RGB))
    return picture_bytes(first, "TIFF", save_all=True, append_images=[second])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pages_by_pillow([RGB, RGB[:4]]), "its pages differ"),
        (two_palettes(), "its pages differ in their colours"),
        (picture_bytes(Image.new("LAB", (2, 2)), "TIFF"), "its colours are CIELAB"),
        (tiff_bytes(np.zeros((2, 2, 2, 5, 5), np.uint8)), "its pages run along 3 axes"),
    ],
    ids=["sizes", "palettes", "lab", "axes"],
)
def test_a_tiff_that_is_no_picture_or_stack(capsys, data, message):
    Path("in.tif").write_bytes(data)
    assert message in refusal(capsys, COPY, "in.tif")
