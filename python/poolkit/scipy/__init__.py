"""Runs the filters and the morphology of `scipy.ndimage` on poolkit's kernels.

docs/scipy-and-xarray.md says what is covered and how it differs from stock.
"""

from .._base.adapters import import_framework

import_framework("scipy")

from ._switch import disable, enable  # noqa: E402

__all__ = ["disable", "enable"]

# Dask's workers receive these by name.
enable.__module__ = disable.__module__ = __name__
