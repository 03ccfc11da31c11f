"""Type aliases of the public signatures."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias, TypeVar

Array = TypeVar("Array")
"""Anything with DLPack or the buffer protocol. A plain buffer gives a NumPy result."""

Shape: TypeAlias = Sequence[SupportsIndex]
PerAxis: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Padding: TypeAlias = str | SupportsIndex | Sequence[SupportsIndex | Sequence[SupportsIndex]]
Scalar: TypeAlias = bool | int | float | complex
Options: TypeAlias = dict[str, Any]
"""An op's arguments other than arrays, by name."""
