"""The `poolkit` command, on clean files, files as people have them, and broken ones."""

import io
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import poolkit
from poolkit.cli import main

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 3, 8, 12), np.float32)
RGB = RANDOM.integers(0, 256, (8, 12, 3), np.uint8)
COPY = "space_to_depth block=1"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(problem, *arguments):
    assert main(["run", problem, *arguments, "-o", "out.npy"]) == 0
    return np.load("out.npy")


def refusal(capsys, *arguments, output="out.npy"):
    """The one line of a run that fails and leaves its folder as it was."""
    Path(output).write_bytes(b"precious")
    before = sorted(Path().iterdir())
    assert main(["run", *arguments, "-o", output]) == 1
    assert (Path(output).read_bytes(), sorted(Path().iterdir())) == (b"precious", before)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("poolkit: error: ")
    return line


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def picture_bytes(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def deep_png(pixels, *extra_chunks):
    """A 16-bit PNG. Pillow writes only grey ones."""
    height, width, channels = pixels.shape
    rows = [row.astype(">u2").tobytes() for row in pixels]
    return png_of((width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels]), rows, *extra_chunks)


def png_of(size_depth_and_type, raw_rows, *extra_chunks):
    header = struct.pack(">II5B", *size_depth_and_type, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row for row in raw_rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big")
        for chunk in (b"IHDR" + header, *extra_chunks, b"IDAT" + rows, b"IEND")
    )


@pytest.mark.parametrize(
    "array", [X, np.asfortranarray(X), X.astype(">f4"), np.asfortranarray(X.astype(">f4"))]
)
def test_npy_files_in_any_order_give_the_same_bytes(array):
    Path("X.NPY").write_bytes(npy_bytes(array))
    assert main(["run", "avg_pool", "-o", "Y.NPY", "layout=NCHW", "window=3x2", "X.NPY"]) == 0
    assert Path("Y.NPY").read_bytes() == npy_bytes(poolkit.avg_pool(X, (3, 2), layout="NCHW"))


def test_an_empty_batch():
    np.save("x.npy", np.zeros((0, 4, 4, 1), np.float32))
    assert run("max_pool layout=NHWC window=2 strides=1 padding=same", "x.npy").shape == (
        0,
        4,
        4,
        1,
    )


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


def test_odd_metadata_does_not_stop_a_picture():
    tags = struct.pack(">HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack(">HHI4s", 0x011A, 2, 3, b"72")
    Image.fromarray(RGB).save("in.jpg", exif=b"Exif\0\0MM\0*\0\0\0\x08\0\2" + tags + bytes(4))
    assert_array_equal(run(COPY, "in.jpg"), np.rot90(np.asarray(Image.open("in.jpg")), -1))
    Path("in.png").write_bytes(png_of((1, 1, 8, 0), [b"\7"], b"eXIfnonsense"))
    assert run(COPY, "in.png").tolist() == [[[7]]]


def test_words_after_a_pasted_verbose_line_count():
    np.save("x.npy", X)
    assert run("max_pool layout=NCHW window=2  # poolkit", "dtype=f16", "x.npy").dtype == np.float16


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
    "npy with a vast shape": npy_bytes(X).replace(
        b"(2, 3, 8, 12), }" + b" " * 9, b"(2000000000, 3, 8, 12), }"
    ),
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
        ("max_pool layout=NCHW window=2 x.npy", "y.jpg", "must be a .npy or .png file"),
        ("max_pool layout=NCHW window=2 x.npy", "y.png", "one picture of 1 to 4 channels"),
        ("max_pool layout=HW window=1 signed.npy", "y.png", "values from 0 to 255"),
        ("max_pool layout=HW window=1 unit.npy", "y.png", "between 0 and 1"),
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


def test_the_output_may_replace_the_input_and_keeps_its_mode_and_links():
    np.save("x.npy", X)
    Path("x.npy").chmod(0o600)
    Path("link.npy").symlink_to("x.npy")
    assert main(["run", "max_pool layout=NCHW window=2", "x.npy", "-o", "link.npy"]) == 0
    assert_array_equal(np.load("x.npy"), poolkit.max_pool(X, 2, layout="NCHW"))
    assert Path("x.npy").stat().st_mode & 0o777 == 0o600


def printed(capsys, *arguments):
    assert main(arguments) == 0
    return {
        key: value.strip()
        for key, value in (line.split(":", 1) for line in capsys.readouterr().out.splitlines())
    }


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
