"""The prefixes of new nodes' names, which each thread and each task has for itself."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from ._errors import refusal, shown

_entered: ContextVar[tuple[tuple[object, str], ...]] = ContextVar("poolkit.scopes", default=())


@contextlib.contextmanager
def entered(graph: object, prefix: str) -> Iterator[None]:
    if not isinstance(prefix, str):
        raise refusal("scope", "prefix", f"must be a string but is {shown(prefix)}")
    token = _entered.set((*_entered.get(), (graph, prefix)))
    try:
        yield
    finally:
        _entered.reset(token)


def current(graph: object) -> str:
    return "/".join(prefix for owner, prefix in _entered.get() if owner is graph and prefix)
