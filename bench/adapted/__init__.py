"""The programs that adapters.py times. Each framework has a module here with:

version() -> str
enable() -> None
MODES: tuple[str, ...]    # The ways to run a program, such as eagerly and compiled.
PROGRAMS: dict[str, Program]
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cases import Route


@dataclass(frozen=True)
class Program:
    """The same code runs with and without poolkit."""

    start: Callable[[str], Route | None]
    """Sets it up for a mode, or gives None if it has no such mode.

    The route's result is an array or a list of them, and is the same in every process.
    """
    targets: Mapping[str, float] = field(default_factory=dict)
    """The gain that is wanted in a mode, where it is more than just not to lose."""
