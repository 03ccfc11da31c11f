"""No name or signature of poolkit.tensorflow changes unnoticed."""

from pathlib import Path

import poolkit.tensorflow
import surface


def test_nothing_that_is_pinned_has_changed():
    surface.check(
        surface.of_module(poolkit.tensorflow), Path(__file__).with_name("tensorflow_surface.txt")
    )
