"""No name or signature of poolkit.torch changes unnoticed."""

from pathlib import Path

import poolkit.torch
import surface


def test_nothing_that_is_pinned_has_changed():
    surface.check(surface.of_module(poolkit.torch), Path(__file__).with_name("torch_surface.txt"))
