"""Type aliases of the public signatures."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias, TypeVar

from .symbolic import Symbolic

Array = TypeVar("Array")
"""Anything with DLPack, the buffer protocol or `__array__`. The last two give a NumPy result.

Or a value of a graph, and then the function adds a node.
"""

Shape: TypeAlias = Sequence[SupportsIndex]
InputShape: TypeAlias = Shape | Symbolic
PerAxis: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Extents: TypeAlias = PerAxis | Symbolic
"""A list that a value of a graph may give instead."""
Padding: TypeAlias = str | SupportsIndex | Sequence[SupportsIndex | Sequence[SupportsIndex]]
Scalar: TypeAlias = bool | int | float | complex
Options: TypeAlias = dict[str, Any]
"""An op's arguments other than arrays, by name."""
