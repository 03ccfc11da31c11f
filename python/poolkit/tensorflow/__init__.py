"""Runs TensorFlow's CPU pools, rearrangements and crops on poolkit's kernels.

docs/tensorflow.md says what is covered and how it differs from stock.
"""

from ._enable import enable

__all__ = ["enable"]

enable.__module__ = __name__
