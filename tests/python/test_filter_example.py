"""The example of filters agrees with SciPy, and draws what it should."""

import re
import runpy
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples/deep_field.py"


def test_a_corner_of_the_deep_field():
    example = runpy.run_path(str(EXAMPLE))
    sheet, lines = example["process"](example["load"]()[:150, :151])
    assert len(lines) == 6
    assert all(re.fullmatch(r".*: poolkit [\d.]+ ms, SciPy [\d.]+ ms", line) for line in lines)
    pixels, top, left = np.asarray(sheet, float), example["CAPTION"], example["PANEL"]
    noisy, clean = (pixels[top : top + 300, at : at + 300] for at in (0, left))
    assert 0 < np.abs(np.diff(clean, axis=1)).mean() < np.abs(np.diff(noisy, axis=1)).mean() / 2
    assert pixels[-75:, :75].std() > 1
