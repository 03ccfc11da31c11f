"""The command's filters, which go through a file in pieces."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import morphology

import capped
import poolkit
from command import RGB, refusal, run, saved, written
from filter_calls import random_call
from poolkit.cli import _filter, _pieces

pytestmark = pytest.mark.usefixtures("empty_folder")

STACK = np.random.default_rng(0).integers(0, 4096, (21, 8, 10), np.uint16)
MEDIAN = "window_filter reducer=median window=3"


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(_pieces, "PIECE_BYTES", 64)
    monkeypatch.setattr(_pieces, "_OUTPUTS_PER_HALO", 2)


def median(x, *window, **options):
    return poolkit.window_filter(x, "median", window or 3, dtype=x.dtype, **options)


@pytest.mark.parametrize("order", "CF")
def test_pieces_give_the_whole_array(order):
    random = np.random.default_rng(ord(order))
    for _ in range(50):
        function, x, options = random_call(random)
        expected = function(x, **options)
        options["result_dtype"] = options.pop("dtype", None)
        if expected.size or not x.size:
            problem = str(poolkit.plan(function.__name__, x.shape, x.dtype, **options))
            result = run(problem, *saved(x=x.astype(x.dtype.newbyteorder(), order)))
            assert_allclose(result, expected, 1e-6, 1e-6, err_msg=problem, strict=True)


def saved_page_by_page(path, stack):
    for page in stack:
        tifffile.imwrite(path, page, append=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "metadata": None},
        {"compression": "zlib"},
        {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
        {"ome": True, "tile": (16, 16), "metadata": {"axes": "ZYX"}},
        {"volumetric": True, "tile": (16, 16, 16)},
        None,
    ],
    ids=str,
)
def test_a_stack_however_it_is_stored(options):
    if options is None:
        saved_page_by_page("in.tif", STACK)
    else:
        tifffile.imwrite("in.tif", STACK, **options)
    result = tifffile.imread(written("out.tif", f"{MEDIAN} border=wrap", "in.tif"))
    assert_array_equal(result, median(STACK, border="wrap"), strict=True)


def test_a_hyperstack_keeps_its_times_and_channels_apart():
    x = np.resize(STACK.ravel()[:1009], (3, 14, 2, 8, 10))
    tifffile.imwrite("in.tif", x, imagej=True, metadata={"axes": "TZCYX"})
    for problem, expected in {
        MEDIAN: median(x, 1, 3, 1, 3, 3),
        f"{MEDIAN},5": median(x, 1, 1, 1, 3, 5),
        "rolling reducer=min window=1 axis=-1": x,
        "rolling reducer=max window=2": poolkit.rolling(x, "max", 2, axis=0),
        "rolling reducer=max window=2 axis=1 min_count=1": np.maximum(x, x[:, [0, *range(13)]]),
        "block_reduce reducer=mean block=2": poolkit.block_reduce(
            x, "mean", (1, 2, 1, 2, 2), dtype=x.dtype
        ),
    }.items():
        with tifffile.TiffFile(written("out.tif", problem, "in.tif")) as tiff:
            assert tiff.series[0].axes == "TZCYX"
            assert_array_equal(tiff.asarray(), expected, problem, strict=True)


@pytest.mark.parametrize("output", ["out.png", "out.tif"])
def test_a_picture_keeps_its_type_and_its_colours_apart(output):
    Image.fromarray(RGB).save("in.png")
    written(output, "window_filter reducer=mean window=2", "in.png")
    expected = poolkit.window_filter(RGB, "mean", (2, 2, 1), dtype="uint8")
    assert_array_equal(Image.open(output), expected, strict=True)
    assert run("window_filter reducer=mean window=2", "in.png").dtype == np.float64


def test_an_array_becomes_a_stack_and_a_mask_is_white():
    written("out.tif", "window_filter reducer=min window=2", *saved(x=(STACK > 500).T))
    expected = poolkit.window_filter((STACK > 500).T, "min", 2) * np.uint8(255)
    assert_array_equal(tifffile.imread("out.tif"), expected, strict=True)


@pytest.mark.parametrize(
    ("reducer", "pixel"),
    [("mean", [60, 0, 0, 75]), ("median", [70, 0, 0, 50]), ("max", [100, 0, 0, 200])],
)
def test_clear_pixels_lend_no_colour(reducer, pixel):
    pixels = np.uint8([[[40, 0, 0, 200], [100, 0, 0, 100]], [[0, 255, 0, 0]] * 2])
    Image.fromarray(np.vstack([pixels, pixels[[1, 1]]])).save("in.png")
    written("out.png", f"block_reduce reducer={reducer} block=2", "in.png")
    assert np.asarray(Image.open("out.png")).tolist() == [[pixel], [[0, 0, 0, 0]]]


def test_a_picture_with_alpha_in_bfloat16():
    Image.fromarray(np.uint8([[[40, 0, 0, 192], [100, 0, 0, 96]]])).save("in.png")
    result = run("block_reduce reducer=mean block=2 dtype=bf16", "in.png")
    assert_array_equal(result, np.float32([[[60, 0, 0, 144]]]), strict=True)


def test_footprints_by_name_and_from_files():
    tifffile.imwrite("in.tif", STACK)
    Image.fromarray(morphology.diamond(2) * 255).save("diamond.png")
    for name, footprint in {
        "disk:3": morphology.disk(3)[None],
        "ball:2": morphology.ball(2),
        "cross:1": morphology.ball(1),
        "diamond.png": morphology.diamond(2)[None],
        saved(mask=np.eye(3))[0]: np.eye(3)[None],
    }.items():
        result = run("window_filter reducer=max", "--footprint", name, "in.tif")
        assert_array_equal(result[..., 0], poolkit.window_filter(STACK, "max", footprint=footprint))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("window_filter reducer=max --footprint disk:-1", "needs a whole radius"),
        ("window_filter reducer=max --footprint disk", "needs a whole radius"),
        ("window_filter reducer=max --footprint ball:9999", "would have more than"),
        ("window_filter reducer=max --footprint disc:1", "cannot read disc:1"),
        ("window_filter reducer=max footprint=1:1 --footprint disk:1", "cannot both be given"),
        ("max_pool window=2 --footprint disk:1", "applies only to window_filter"),
        ("window_filter reducer=max window=3 result_dtype=bf16", "can be bfloat16 only if x is"),
        ("window_filter window=3", "reducer is required"),
        ("window_filter reducer=max window=3,3,3,3", "window must have 1 value, or one for"),
        ("block_reduce reducer=max block=9 edge=trim", "the block does not fit: along axis 1"),
        ("rolling reducer=max window=2 shape=3", "shape is [3] but in.tif has [21, 8, 10, 1]"),
        ("window_filter reducer=sum window=5 result_dtype=u16", "result_dtype"),
    ],
)
def test_a_refusal(capsys, words, message):
    tifffile.imwrite("in.tif", STACK)
    assert message in refusal(capsys, *words.split(), "in.tif", output="out.tif")


def test_a_damaged_last_page_leaves_the_output_as_it_was(capsys):
    tifffile.imwrite("in.tif", STACK, compression="zlib")
    with tifffile.TiffFile("in.tif") as tiff:
        start = tiff.pages[-1].dataoffsets[0]
    with Path("in.tif").open("r+b") as file:
        file.seek(start)
        file.write(bytes(16))
    line = refusal(capsys, MEDIAN, "in.tif", output="out.tif")
    assert "cannot read in.tif: it is truncated or damaged" in line


@pytest.mark.parametrize(
    ("is_terminal", "is_long", "is_shown"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_progress_is_shown_for_long_work_on_a_terminal(monkeypatch, is_terminal, is_long, is_shown):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_filter, "_SECONDS_BEFORE_PROGRESS", 0 if is_long else 1000)
    run(MEDIAN, *saved(x=STACK))
    assert ("100%" in stream.getvalue(), bool(stream.getvalue())) == (is_shown, is_shown)


def peak_after_stacks_of(depth):
    shape, problem = (2, depth, 256, 512), "window_filter reducer=max window=3 axes=1"
    # Both files are holes, so only the command's own memory shows.
    np.lib.format.open_memmap("in.npy", "w+", np.uint8, shape)
    tifffile.imwrite("in.tif", shape=shape, dtype=np.uint8, imagej=True, metadata={"axes": "TZYX"})
    for source, output in [("in.npy", "out.tif"), ("in.tif", "out.npy")]:
        assert Path(written(output, problem, source)).stat().st_size > np.prod(shape)
    return capped.peak_kilobytes()


def filter_long_stacks():
    """The longer one has 80 MB more."""
    _pieces.PIECE_BYTES = 2**19
    short = peak_after_stacks_of(100)
    assert peak_after_stacks_of(400) - short < 10_000


def test_memory_does_not_follow_a_stacks_length():
    capped.check(filter_long_stacks)
