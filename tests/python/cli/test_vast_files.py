"""The command refuses a file whose header claims a vast size at once, within 1 GB."""

import contextlib
import io
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import capped
from file_bytes import picture_bytes, png_of, tiff_bytes
from poolkit.cli import main


def npy(shape, dtype="<f4"):
    file = io.BytesIO()
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(64)


def npz(shape):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("x.npy", npy(shape))
    return file.getvalue()


def png(width, height, depth=8, colour_type=2):
    return png_of((width, height, depth, colour_type), [bytes(64)])


def jpeg(side, *, progressive):
    data = picture_bytes(Image.new("RGB", (16, 16)), "JPEG", progressive=progressive)
    size_at = data.index(b"\xff\xc2" if progressive else b"\xff\xc0") + 5
    return data[:size_at] + struct.pack(">HH", side, side) + data[size_at + 4 :]


def tiff(description=None, **tags):
    file = io.BytesIO(
        tiff_bytes(np.zeros((8, 8), np.uint8), description=description, metadata=None)
    )
    with tifffile.TiffFile(file) as opened:
        for name, value in tags.items():
            opened.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def vast_files():
    """Each with what its error must say."""
    for shape, dtype in [((2**31,), "<f4"), ((2**31, 2**31), "|u1"), ((1,), "|V2000000000")]:
        yield npy(shape, dtype), "it is truncated: its header claims"
    for shape in [(2**62,), (2**63,), (10**30,), (2**62 + 1, 4), (0, 2**62, 2**62), (-2, -2)]:
        yield npy(shape), "no array can have its shape"
    for dtype in ("|V0", "<U0", []):
        yield npy((2**60,), dtype), "its elements have no bytes"
    yield b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", "array header, expected 4294967295 bytes"
    yield npz((2**40,)), "it is not a .npy, PNG, JPEG, WebP or TIFF file"
    yield png(13000, 13000), "it is truncated"
    yield png(2**20, 1, 16, 6), "it is truncated"
    for size in [(10**8, 1), (2**20 + 1, 1), (26755, 26755)]:
        yield png(*size), "its header claims more than the limit of 2147483648 values"
    yield png(2**31 - 1, 1), "width exceeds user limit"
    yield png(2**32 - 1, 2**32 - 1), "integer out of range"
    yield tiff(ImageWidth=2**32 - 1), "its header claims more than"
    yield tiff(ImageWidth=2**20, ImageLength=2**20, RowsPerStrip=2**20), "its header claims more"
    yield tiff(ImageWidth=40000, ImageLength=40000), "it is truncated"
    yield tiff(StripByteCounts=2**32 - 1), "it is truncated"
    yield tiff(description="ImageJ=1.54\nimages=100000000\nslices=100000000\n"), "it is truncated"
    small = png(1, 1)
    for kind in (b"IDAT", b"tEXt"):
        yield small[:33] + b"\x7f\xff\xff\xff" + kind + small[41:], "truncated"
    for progressive in (False, True):
        yield jpeg(4000, progressive=progressive), "it is truncated"
        yield jpeg(13000, progressive=progressive), "it is truncated"
        yield jpeg(65500, progressive=progressive), "its header claims more than"


def refuse_all():
    np.save("x.npy", np.ones((2, 2), np.float32))
    files = list(vast_files())
    for data, message in files:
        Path("vast").write_bytes(data)
        for words in ("max_pool vast", "max_pool_grad x.npy x.npy --indices vast"):
            printed = io.StringIO()
            with capped.at_once(data[:80]), contextlib.redirect_stderr(printed):
                code = main(["run", *words.split(), "layout=HW", "window=1", "-o", "out.npy"])
            (line,) = printed.getvalue().splitlines()
            assert code == 1
            assert line.startswith("poolkit: error: cannot read vast: "), line
            assert message.lower() in line.lower(), (data[:80], line)
    assert not Path("out.npy").exists()
    print(f"\n{len(files)} vast files were refused")


@pytest.mark.usefixtures("empty_folder")
def test_a_vast_file_is_refused():
    capped.check(refuse_all)


@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("explain max_pool shape=4 layout=W window=2147483648", "must be at most 2147483647"),
        ("bench max_pool shape=2147483648 layout=W window=2", "Unable to allocate 8.00 GiB"),
        ("run adaptive_avg_pool layout=W output_size=2147483648 x.npy -o y.npy", "out of memory"),
    ],
)
def test_a_vast_problem_is_one_line(words, message):
    np.save("x.npy", np.ones(4))
    done = capped.python("-m", "poolkit", *words.split())
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert message in line
