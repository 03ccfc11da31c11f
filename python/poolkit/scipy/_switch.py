"""Finds the functions that all of SciPy's filters pass through, and wraps them.

SciPy looks these up at each call, so names that were imported earlier are served too.
"""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy

from .._base.errors import PoolkitError
from .._base.switch import Replacement, Switch, function_of
from . import _binary, _lines, _order


def enable() -> None:
    """Serves the order filters, uniform filters and flat morphology of `scipy.ndimage`.

    A call that is invalid, or that poolkit cannot serve, goes to SciPy's own code.

    Raises:
        UnsupportedError: poolkit cannot serve this release of SciPy, which is left as it was.
    """
    _switch.enable()


def disable() -> None:
    """Undoes `enable`."""
    _switch.disable()


def _replacements() -> Iterator[Replacement]:
    filters, morphology, support = (
        importlib.import_module(f"scipy.ndimage.{name}")
        for name in ("_filters", "_morphology", "_ni_support")
    )
    function_of(support, "_check_axes", "axes ndim")
    function_of(support, "_normalize_sequence", "input rank")
    function_of(support, "_get_output", "output input shape complex_output")
    function_of(filters, "_expand_origin", "ndim_image axes origin")
    function_of(filters, "_expand_footprint", "ndim_image axes footprint footprint_name")

    for owner, name, parameters, ours in (
        (
            filters,
            "_min_or_max_filter",
            "input size footprint structure output mode cval origin minimum axes",
            _order.min_or_max_filter,
        ),
        (
            filters,
            "_rank_filter",
            "input rank size footprint output mode cval origin operation axes",
            _order.rank_filter,
        ),
        (
            morphology,
            "_binary_erosion",
            "input structure iterations mask output border_value origin invert brute_force axes",
            _binary.binary_erosion,
        ),
    ):
        yield Replacement(owner, name, _serving(ours, function_of(owner, name, parameters)))

    # The 1-D forms are public functions that go straight to native code.
    native = filters._nd_image
    _check_native(native.uniform_filter1d, [4, 5, 4])
    _check_native(native.min_or_max_filter1d, [0, 3, 3], 1)
    yield Replacement(native, "uniform_filter1d", _lines.uniform(native.uniform_filter1d))
    yield Replacement(native, "min_or_max_filter1d", _lines.min_or_max(native.min_or_max_filter1d))


def _serving(ours: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    """`ours` declines by returning None, or by letting poolkit refuse, before it writes."""

    @functools.wraps(stock)
    def function(input: Any, *arguments: Any, **keywords: Any) -> Any:
        x = np.asarray(input)
        try:
            result = ours(x, *arguments, **keywords)
        except PoolkitError:
            result = None
        return stock(x, *arguments, **keywords) if result is None else result

    return function


def _check_native(function: Callable[..., None], expected: list[int], *rest: int) -> None:
    """Native code has no signature to read, so one call shows what its arguments mean."""
    output = np.zeros((1, 3))
    size, axis, constant, cval, origin = 3, 1, _lines.BORDERS.index("constant"), 3.0, -1
    function(np.array([[0.0, 6, 6]]), size, axis, output, constant, cval, origin, *rest)
    if output[0].tolist() != expected:
        raise ValueError(f"{function.__name__} reads its arguments in another way")


_switch = Switch(scipy, "1.15", _replacements)
