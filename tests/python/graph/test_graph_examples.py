"""The examples of graphs print, compute and draw what they should."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import poolkit

EXAMPLES = Path(__file__).parents[3] / "examples"


def output_of(example, *arguments):
    command = [sys.executable, EXAMPLES / example, *arguments]
    return subprocess.check_output(command, text=True).splitlines()


def test_an_empty_batch_does_not_fail_the_next_where():
    assert output_of("empty_batch.py") == [
        "where: [[0]]",
        "max_pool on a batch of 1: shape [1, 4, 4, 1]",
        "max_pool on a batch of 0: shape [0, 4, 4, 1]",
        "where: [[0]]",
    ]


def test_detection_gives_what_the_array_functions_give():
    example = runpy.run_path(str(EXAMPLES / "detection.py"))
    session = poolkit.Session(example["build_graph"]())
    counts = []
    for frame in example["make_frames"]():
        kept, crops, pooled = session.run(None, frame._asdict())
        assert_array_equal(kept, np.flatnonzero(frame.scores > 0.5), strict=True)
        expected = poolkit.crop_and_resize(
            frame.image[None], frame.boxes[kept], 0, 34, layout="NHWC"
        )
        assert_array_equal(crops, expected, strict=True)
        edges = example["convolve"](expected).reshape(len(kept), 16, 2, 16, 2, 2)
        assert_allclose(pooled, edges.max(axis=(2, 4)), atol=1e-6)
        counts.append(len(kept))
    assert counts == [2, 0, 3, 1, 0, 3]


def test_detection_draws_boxes_only_on_the_frames_that_have_some(tmp_path):
    path = tmp_path / "frames.png"
    lines = output_of("detection.py", "--output", path)
    assert lines[:2] == ["frame 0: pooled [2, 16, 16, 2]", "frame 1: pooled [0, 16, 16, 2]"]
    with Image.open(path) as picture:
        is_lime = (np.asarray(picture) == (0, 255, 0)).all(axis=-1)
    assert [column.any() for column in np.hsplit(is_lime, 6)] == [1, 0, 1, 1, 0, 1]
