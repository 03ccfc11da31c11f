"""No name or signature of poolkit.jax changes unnoticed."""

from pathlib import Path

import poolkit.jax
import surface


def test_nothing_that_is_pinned_has_changed():
    surface.check(surface.of_module(poolkit.jax), Path(__file__).with_name("jax_surface.txt"))
