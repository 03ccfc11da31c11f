"""The command's files: clean ones, files as people have them, and broken ones."""

import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import poolkit
from command import RANDOM, RGB, X, refusal, run
from file_bytes import deep_png, npy_bytes, picture_bytes, png_of
from poolkit.cli import main

COPY = "space_to_depth block=1"


pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.mark.parametrize(
    "array", [X, np.asfortranarray(X), X.astype(">f4"), np.asfortranarray(X.astype(">f4"))]
)
def test_npy_files_in_any_order_give_the_same_bytes(array):
    Path("X.NPY").write_bytes(npy_bytes(array))
    assert main(["run", "avg_pool", "-o", "Y.NPY", "layout=NCHW", "window=3x2", "X.NPY"]) == 0
    assert Path("Y.NPY").read_bytes() == npy_bytes(poolkit.avg_pool(X, (3, 2), layout="NCHW"))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy(version):
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, X, version)
    assert_array_equal(run(f"{COPY} layout=NCHW", "x.npy"), X, strict=True)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_grey_and_alpha_pictures_keep_their_channels(channels):
    pixels = RANDOM.integers(0, 256, (8, 12, channels), np.uint8)
    Image.fromarray(pixels.squeeze()).save("IN.PNG")
    assert main(["run", "max_pool window=2", "IN.PNG", "-o", "OUT.PNG"]) == 0
    expected = pixels.reshape(4, 2, 6, 2, channels).max(axis=(1, 3))
    assert_array_equal(np.asarray(Image.open("OUT.PNG")), expected.squeeze(), strict=True)


@pytest.mark.parametrize("clear", [None, 3])
def test_a_palette_is_applied(clear):
    image = Image.fromarray(RGB).quantize(8)
    image.save("in.png", **({} if clear is None else {"transparency": clear}))
    expected = np.array(image.getpalette(), np.uint8).reshape(-1, 3)[np.asarray(image)]
    if clear is not None:
        expected = np.dstack([expected, 255 * (np.asarray(image) != clear)])
    assert_array_equal(run(COPY, "in.png"), expected)


def test_a_one_bit_picture_is_black_and_white():
    Image.fromarray(RGB[..., 0] > 127).save("in.png")
    assert_array_equal(run(COPY, "in.png"), 255 * (RGB[..., :1] > 127))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_are_all_kept(channels):
    pixels = RANDOM.integers(0, 65536, (8, 12, channels), np.uint16)
    Path("in.png").write_bytes(deep_png(pixels))
    assert_array_equal(run(COPY, "in.png"), pixels, strict=True)
    assert main(["run", "max_pool window=2", "in.png", "-o", "out.png"]) == 0
    assert_array_equal(run(COPY, "out.png"), pixels.reshape(4, 2, 6, 2, channels).max(axis=(1, 3)))


def test_a_sixteen_bit_clear_colour_becomes_alpha():
    Path("in.png").write_bytes(deep_png(np.array([[[300], [301]]]), b"tRNS\x01\x2c"))
    assert run(COPY, "in.png").tolist() == [[[300, 0], [301, 65535]]]


@pytest.mark.parametrize(("depth", "row", "grey"), [(2, b"\x60", 85), (4, b"\x12", 17)])
def test_a_clear_grey_of_few_bits_becomes_alpha(depth, row, grey):
    Path("in.png").write_bytes(png_of((2, 1, depth, 0), [row], b"tRNS\0\1"))
    assert run(COPY, "in.png").tolist() == [[[grey, 0], [2 * grey, 255]]]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_is_turned_upright(orientation, progressive):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save("IN.JPG", exif=exif, progressive=progressive)
    assert_array_equal(run(COPY, "IN.JPG"), ImageOps.exif_transpose(Image.open("IN.JPG")))


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_the_smallest_jpeg_of_its_size_is_not_taken_for_truncated(mode):
    Image.new(mode, (1024, 1024)).save("in.jpg", progressive=True, optimize=True, quality=1)
    assert run("global_max_pool", "in.jpg").shape == (1, 1, len(mode))


def test_odd_metadata_does_not_stop_a_picture():
    tags = struct.pack(">HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack(">HHI4s", 0x011A, 2, 3, b"72")
    Image.fromarray(RGB).save("in.jpg", exif=b"Exif\0\0MM\0*\0\0\0\x08\0\2" + tags + bytes(4))
    assert_array_equal(run(COPY, "in.jpg"), np.rot90(np.asarray(Image.open("in.jpg")), -1))
    Path("in.png").write_bytes(png_of((1, 1, 8, 0), [b"\7"], b"eXIfnonsense"))
    assert run(COPY, "in.png").tolist() == [[[7]]]


def test_a_saved_bfloat16_array():
    np.save("x.npy", np.array([1, 2], ml_dtypes.bfloat16))
    assert run("avg_pool layout=W window=2 dtype=bf16", "x.npy").tolist() == [1.5]


def test_a_picture_takes_the_problems_layout():
    Image.fromarray(RGB).save("in.png")
    deep = run("space_to_depth layout=NCHW block=2", "in.png")
    assert_array_equal(
        deep, poolkit.space_to_depth(RGB.transpose(2, 0, 1)[None], 2, layout="NCHW"), strict=True
    )
    assert main(["run", "depth_to_space layout=NCHW block=2", "out.npy", "-o", "back.png"]) == 0
    assert_array_equal(np.asarray(Image.open("back.png")), RGB)


def test_a_file_is_read_by_its_content():
    Image.fromarray(RGB).save("window=2.jpg", "PNG")
    assert_array_equal(run(COPY, "window=2.jpg"), RGB)


PNG = picture_bytes(Image.fromarray(RGB), "PNG")
JPEG = picture_bytes(Image.fromarray(RGB), "JPEG")
BROKEN = {
    "empty": b"",
    "text": b"1, 2, 3\n",
    "gif": picture_bytes(Image.fromarray(RGB), "GIF"),
    "npy cut in the header": npy_bytes(X)[:20],
    "npy cut in the data": npy_bytes(X)[:-1],
    "npy with pickles": npy_bytes(np.array([{}], object)),
    "png cut in the header": PNG[:20],
    "png cut in the data": PNG[:-40],
    "png with a flipped bit": PNG[:100] + bytes([PNG[100] ^ 1]) + PNG[101:],
    "png animation": picture_bytes(
        Image.fromarray(RGB), "PNG", save_all=True, append_images=[Image.fromarray(~RGB)]
    ),
    "png with too few rows": png_of((1, 3, 8, 0), [b"\1", b"\2"]),
    "jpeg ending in zeros": JPEG[:-30] + bytes(3000),
    "jpeg cut in the header": JPEG[:50],
    "jpeg cut in the data": JPEG[:-30],
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_file(capsys, kind):
    Path("input").write_bytes(BROKEN[kind])
    assert "cannot read input: " in refusal(capsys, "max_pool layout=HWC window=2", "input")


def test_the_output_may_replace_the_input_and_keeps_its_mode_and_links():
    np.save("x.npy", X)
    Path("x.npy").chmod(0o600)
    Path("link.npy").symlink_to("x.npy")
    assert main(["run", "max_pool layout=NCHW window=2", "x.npy", "-o", "link.npy"]) == 0
    assert_array_equal(np.load("x.npy"), poolkit.max_pool(X, 2, layout="NCHW"))
    assert Path("x.npy").stat().st_mode & 0o777 == 0o600
