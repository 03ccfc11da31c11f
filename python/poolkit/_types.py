"""Type aliases of the public signatures."""

from collections.abc import Sequence
from typing import SupportsIndex, TypeAlias, TypeVar

Array = TypeVar("Array")
"""Anything with DLPack or the buffer protocol. A plain buffer gives a NumPy result."""

Shape: TypeAlias = Sequence[SupportsIndex]
PerAxis: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Padding: TypeAlias = str | SupportsIndex | Sequence[SupportsIndex | Sequence[SupportsIndex]]
