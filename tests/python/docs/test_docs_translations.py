"""The calls that the manual's page on filters puts side by side give the same values."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage import filters, measure, morphology, transform

import manual
import poolkit

TABLES = manual.prose_of("docs/filters.md").partition("## From other libraries")[2]
ROWS = re.findall(r"^\| `(.*)` \| `(.*)` \|$", TABLES, re.MULTILINE)

RANDOM = np.random.default_rng(0)
X = RANDOM.random((16, 20))
GAPS = np.where(RANDOM.random((12, 7, 8)) < 0.15, np.nan, RANDOM.random((12, 7, 8)))
NAMES = {
    **vars(poolkit),
    "np": np,
    "ndimage": ndimage,
    "filters": filters,
    "measure": measure,
    "morphology": morphology,
    "transform": transform,
    "disk": morphology.disk,
    "x": X,
    "u": (X * 20).astype(np.uint8),
    "m": X > 0.1,
    "f": np.array([[1, 1, 0, 0, 0], [0, 1, 1, 0, 1], [0, 1, 0, 0, 0]], bool),
    "series": pd.Series(GAPS.ravel()),
    "frame": pd.DataFrame(GAPS.reshape(-1, 8)),
    "array": xr.DataArray(GAPS, dims=("time", "y", "x")),
}


def test_no_row_is_left_out():
    assert len(ROWS) == len(re.findall(r"^\| `", TABLES, re.MULTILINE)) > 20


@pytest.mark.parametrize(("theirs", "ours"), ROWS, ids=[theirs for theirs, _ in ROWS])
def test_row(theirs, ours):
    # OpenCV is installed only for the benchmark.
    names = NAMES | ({"cv2": pytest.importorskip("cv2")} if "cv2" in theirs else {})
    with xr.set_options(use_numbagg=False):
        expected = eval(theirs, names)
    assert_allclose(np.asarray(eval(ours, names)), np.asarray(expected), 1e-6, strict=True)
