"""Turning the adapters for SciPy and xarray on and off."""

import pickle
from pathlib import Path

import pytest
import scipy
import xarray
from scipy.ndimage import _filters, _morphology, _nd_image, _ni_support
from xarray.computation import rolling

import poolkit.scipy
import poolkit.xarray
import surface

OWNERS = (
    *(_filters, _morphology, _nd_image),
    *(rolling.DataArrayRolling, rolling.DataArrayCoarsen, rolling.DatasetCoarsen),
)
each_adapter = pytest.mark.parametrize("adapter", [poolkit.scipy, poolkit.xarray])


def state():
    return [dict(vars(owner)) for owner in OWNERS]


@each_adapter
def test_disable_undoes_any_number_of_enables(adapter):
    stock = state()
    adapter.disable()
    adapter.enable()
    enabled = state()
    adapter.enable()
    assert stock != enabled == state()
    adapter.disable()
    assert state() == stock


@pytest.mark.parametrize(
    ("adapter", "owner", "name", "value", "reason"),
    [
        (poolkit.scipy, scipy, "__version__", "1.14.1", "scipy 1.14.1: it needs 1.15"),
        (poolkit.scipy, _morphology, "_binary_erosion", lambda x: x, r"_binary_erosion takes \(x"),
        (poolkit.scipy, _ni_support, "_check_axes", None, "_check_axes"),
        (poolkit.scipy, _nd_image, "min_or_max_filter1d", lambda *_: None, "in another way"),
        (poolkit.xarray, xarray, "__version__", "2024.11.0", "it needs 2025.3"),
        (poolkit.xarray, rolling.DataArrayRolling, "_array_reduce", None, "_array_reduce"),
        (poolkit.xarray, rolling.Rolling, "min_periods", None, "min_periods"),
        (poolkit.xarray, rolling.DatasetCoarsen, "reduce", lambda self: self, "reduce takes"),
    ],
)
def test_a_host_that_does_not_fit_is_left_as_it_was(
    monkeypatch, adapter, owner, name, value, reason
):
    if value is None:
        monkeypatch.delattr(owner, name)
    else:
        monkeypatch.setattr(owner, name, value)
    before = state()
    with pytest.raises(poolkit.UnsupportedError, match=reason):
        adapter.enable()
    assert state() == before


@each_adapter
def test_enable_can_be_sent_to_a_worker(adapter):
    assert pickle.loads(pickle.dumps(adapter.enable)) is adapter.enable


@each_adapter
def test_nothing_that_is_pinned_has_changed(adapter):
    name = adapter.__name__.removeprefix("poolkit.")
    surface.check(surface.of_module(adapter), Path(__file__).with_name(f"{name}_surface.txt"))
