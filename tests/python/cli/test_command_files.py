"""The command's input files: clean ones, files as people have them, and broken ones."""

import os
import struct
import sys
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import pyvips
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import poolkit
from command import COPY, RANDOM, RGB, X, refusal, run, written
from file_bytes import deep_png, npy_bytes, picture_bytes, png_of, tiff_bytes
from poolkit.cli import main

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
    pixels = RANDOM.integers(1, 256, (8, 12, channels), np.uint8)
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
    pixels = RANDOM.integers(1, 65536, (8, 12, channels), np.uint16)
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


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["in.png", "in.webp", "in.tif"])
def test_other_formats_are_turned_upright_and_only_once(orientation, name):
    image = Image.fromarray(RGB)
    image.getexif()[0x0112] = orientation
    image.save(name, exif=image.getexif(), lossless=True)
    with Image.open(written(f"out{Path(name).suffix}", COPY, name)) as result:
        assert result.getexif().get(0x0112, 1) == 1
        assert_array_equal(result, ImageOps.exif_transpose(image))


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("channels", [3, 4])
def test_webp(lossless, channels):
    pixels = RANDOM.integers(1, 256, (8, 12, channels), np.uint8)
    Image.fromarray(pixels).save("in.webp", lossless=lossless)
    assert_array_equal(run(COPY, "in.webp"), Image.open("in.webp"), strict=True)


@pytest.mark.parametrize("name", ["in.jpg", "in.tif"])
def test_cmyk_without_a_profile(name):
    Image.fromarray(RANDOM.integers(0, 256, (8, 12, 4), np.uint8), "CMYK").save(name)
    assert_array_equal(run(COPY, name), Image.open(name).convert("RGB"), strict=True)


@pytest.mark.parametrize(
    "chunks",
    [
        [b"zTXtRaw profile\0\0" + zlib.compress(b"a" * 1_200_000)],
        [b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + b"a" * 12_000_000],
        [b"tEXtkey\0value"] * 2000,
    ],
    ids=["compressed", "plain", "many"],
)
def test_a_png_with_much_metadata(capfd, chunks):
    Path("in.png").write_bytes(png_of((1, 1, 8, 0), [b"\7"], *chunks))
    assert run(COPY, "in.png").tolist() == [[[7]]]
    assert capfd.readouterr().err == ""


def test_a_photograph_of_200_megapixels():
    halves = pyvips.Image.new_from_array(np.uint8([[40, 200]])).zoom(8160, 12240)
    Path("in.jpg").write_bytes(halves.jpegsave_buffer())
    assert run("adaptive_max_pool output_size=1,2 dtype=u8", "in.jpg").tolist() == [[[40], [200]]]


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
PROGRESSIVE = picture_bytes(Image.fromarray(RGB), "JPEG", progressive=True)
WEBP = picture_bytes(Image.fromarray(RGB), "WEBP", lossless=True)
INTERLACED = pyvips.Image.new_from_array(RGB).pngsave_buffer(interlace=True)
PALETTE = picture_bytes(Image.fromarray(RGB).quantize(8), "PNG")
SCAN = JPEG.index(b"\xff\xda")
TRAILER = b"\0\0\x01\x0a\x0e\0\0\0Image_UTC_Data1600000000000SEFHk\0\0\0\x18\0\0\0SEFT"
ODD_JPEGS = {
    "a trailer in place of the end marker": JPEG[:-2] + TRAILER,
    "a trailer after it": JPEG + TRAILER,
    "zeros after it": JPEG + bytes(100),
    "a second picture": JPEG + PROGRESSIVE,
    "stray bytes": JPEG[:SCAN] + bytes(3) + JPEG[SCAN:],
    "an unknown version": JPEG[:11] + b"\3" + JPEG[12:],
    "zeros for the scan's parameters": JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 :],
}


@pytest.mark.parametrize("kind", ODD_JPEGS)
def test_a_jpeg_as_phones_write_it(capfd, kind):
    Path("odd.jpg").write_bytes(ODD_JPEGS[kind])
    Path("clean.jpg").write_bytes(JPEG)
    assert_array_equal(run(COPY, "odd.jpg"), Image.open("clean.jpg"))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("data", [INTERLACED, WEBP, tiff_bytes(RGB)], ids=["png", "webp", "tiff"])
def test_a_picture_from_a_pipe(data):
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(data)
        assert_array_equal(run(COPY, f"/dev/fd/{reading}"), RGB)


@pytest.mark.parametrize("name", ["a[1].png", "a.png[shrink=2].tif", "*.tif", "%s \udcff é.webp"])
def test_a_name_is_only_a_name(name):
    Path("a.png").write_bytes(PNG)
    assert_array_equal(run(COPY, written(name, COPY, "a.png")), RGB)
    assert sorted(os.listdir()) == sorted(["a.png", name, "out.npy"])


def test_the_extra_is_named_if_it_is_missing(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvips", None)
    monkeypatch.delitem(sys.modules, "poolkit.cli._vips", raising=False)
    monkeypatch.delattr("poolkit.cli._vips", raising=False)
    Path("in.png").write_bytes(PNG)
    assert "needs pyvips: pip install 'poolkit[images]'" in refusal(capsys, COPY, "in.png")


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


BROKEN = {
    "empty": b"",
    "text": b"1, 2, 3\n",
    "gif": picture_bytes(Image.fromarray(RGB), "GIF"),
    "npy cut in the header": npy_bytes(X)[:20],
    "npy cut in the data": npy_bytes(X)[:-1],
    "npy with pickles": npy_bytes(np.array([{}], object)),
    "png cut in the header": PNG[:20],
    "png cut in the data": PNG[:-40],
    "png with a flipped bit": flipped(PNG, 100),
    "png with a flipped bit in its palette": flipped(PALETTE, PALETTE.index(b"PLTE") + 5),
    "png animation": picture_bytes(
        Image.fromarray(RGB), "PNG", save_all=True, append_images=[Image.fromarray(~RGB)]
    ),
    "png with too few rows": png_of((1, 3, 8, 0), [b"\1", b"\2"]),
    "interlaced png cut in the data": INTERLACED[:-40],
    # As many bytes as a plain PNG of this size has, which are too few for the seven passes.
    "interlaced png with too few rows": png_of((8, 8, 8, 0), [bytes(8)] * 8, interlaced=True),
    "svg": b'<svg xmlns="http://www.w3.org/2000/svg" width="2" height="2"></svg>',
    "webp cut in the data": WEBP[:-30],
    "webp animation": picture_bytes(
        Image.fromarray(RGB), "WEBP", save_all=True, append_images=[Image.fromarray(~RGB)]
    ),
    "jpeg whose end marker comes early": JPEG[:-30] + JPEG[-2:],
    "jpeg with stray bytes, cut in the data": ODD_JPEGS["stray bytes"][:-30],
    "progressive jpeg without its last scan": PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xda")],
    "jpeg ending in zeros": JPEG[:-30] + bytes(3000),
    "jpeg cut in the header": JPEG[:50],
    "jpeg cut in the data": JPEG[:-30],
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_file(capsys, kind):
    Path("input").write_bytes(BROKEN[kind])
    assert "cannot read input: " in refusal(capsys, "max_pool layout=HWC window=2", "input")


def test_one_files_harmless_warning_does_not_excuse_the_next(capsys):
    Path("odd.jpg").write_bytes(ODD_JPEGS["stray bytes"])
    Path("cut.jpg").write_bytes(BROKEN["jpeg whose end marker comes early"])
    assert "cut.jpg: it is truncated" in refusal(capsys, "equal", "odd.jpg", "cut.jpg")
