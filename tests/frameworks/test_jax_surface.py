"""No name or signature of poolkit.jax changes unnoticed."""

import sys
from pathlib import Path

import poolkit.jax

sys.path.append(str(Path(__file__).parents[1] / "python"))

import surface


def test_nothing_that_is_pinned_has_changed():
    surface.check(surface.of_module(poolkit.jax), Path(__file__).with_name("jax_surface.txt"))
