"""Turns on and off an adapter that works by wrapping its host's functions."""

import inspect
import threading
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

from .adapters import release_of
from .errors import UnsupportedError, summary_of


class Replacement(NamedTuple):
    owner: Any
    """A module or a class."""
    name: str
    function: Callable[..., Any]


def function_of(owner: Any, name: str, parameters: str) -> Callable[..., Any]:
    """A function of the host's that must have exactly these parameters, named between spaces."""
    function: Callable[..., Any] = getattr(owner, name)
    if (found := " ".join(inspect.signature(function).parameters)) != parameters:
        raise TypeError(f"{name} takes ({found.replace(' ', ', ')})")
    return function


class Switch:
    """Puts all of the replacements in place, or none."""

    def __init__(
        self, host: ModuleType, oldest: str, replacements: Callable[[], Iterable[Replacement]]
    ) -> None:
        """`replacements` inspects the host, and raises if it does not fit."""
        self._host, self._oldest, self._replacements = host, oldest, replacements
        self._lock = threading.Lock()
        # The last item is None for a method that was inherited.
        self._stock: list[tuple[Any, str, Any]] = []

    def enable(self) -> None:
        with self._lock:
            if self._stock:
                return
            if release_of(self._host.__version__) < release_of(self._oldest):
                raise self._unsupported(f"it needs {self._oldest} or later")
            try:
                replacements = list(self._replacements())
            except (ImportError, LookupError, AttributeError, TypeError, ValueError) as error:
                reason = f"its internals have changed ({summary_of(error)})"
                raise self._unsupported(reason) from error
            for owner, name, function in replacements:
                self._stock.append((owner, name, vars(owner).get(name)))
                setattr(owner, name, function)

    def disable(self) -> None:
        with self._lock:
            while self._stock:
                owner, name, stock = self._stock.pop()
                if stock is None:
                    delattr(owner, name)
                else:
                    setattr(owner, name, stock)

    def _unsupported(self, reason: str) -> UnsupportedError:
        host = self._host
        return UnsupportedError(
            f"poolkit cannot serve {host.__name__} {host.__version__}: {reason}"
        )
