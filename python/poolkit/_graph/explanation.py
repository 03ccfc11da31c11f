"""What a run would do."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ExplainedNode:
    """A node as it is compiled."""

    name: str
    op: str
    settings: str
    kernel: str
    """It is "deferred" for a node that is planned as it runs, and "view" if nothing moves.

    The name is a diagnostic, which may change in any release.
    """
    inputs: tuple[int, ...]
    """The positions of the nodes that it reads."""
    outputs: tuple[tuple[str, tuple[Any, ...]], ...]
    """The dtype and shape of each."""


@dataclass(frozen=True)
class Explanation:
    """What `Session.explain` returns. `str` gives all of it as a table.

    Attributes:
        nodes: In the order of a run on one thread.
        rewrites: Each starts with its kind and a colon: fold, merge, peaks, indices, cascade or
            permute.
        peak_bytes: The most bytes of computed values that are alive at once, results included.
        has_unknown_sizes: Whether there are also values whose size depends on data.
    """

    nodes: list[ExplainedNode]
    rewrites: list[str]
    peak_bytes: int
    has_unknown_sizes: bool
    _text: str = field(repr=False)
    _graphviz: str = field(repr=False)

    def to_graphviz(self, path: str | os.PathLike[str] | None = None) -> str:
        """The nodes in Graphviz's language. With `path`, it is also written to that file."""
        if path is not None:
            Path(path).write_text(self._graphviz, encoding="utf-8")
        return self._graphviz

    def __str__(self) -> str:
        return self._text
