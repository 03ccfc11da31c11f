"""Runs the same call in stock and with an adapter enabled."""

import contextlib
import os
import warnings
from typing import Any, NamedTuple

import poolkit


class Outcomes(NamedTuple):
    """Each is a result or an exception."""

    stock: Any
    ours: Any
    ops: set[str]
    """Those that ran."""


def cases(count):
    return range(int(count * float(os.environ.get("POOLKIT_TEST_SCALE", "1"))))


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def _outcome(call):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return call()
    except Exception as error:
        return error


@contextlib.contextmanager
def enabled(adapter):
    adapter.enable()
    try:
        yield
    finally:
        adapter.disable()


def run(adapter, call):
    stock = _outcome(call)
    before = poolkit.stats()
    with enabled(adapter):
        ours = _outcome(call)
    return Outcomes(stock, ours, set(poolkit.stats() - before))


def fail_alike(outcomes):
    """False if neither raised."""
    stock, ours, _ = outcomes
    if not isinstance(stock, Exception) and not isinstance(ours, Exception):
        return False
    assert (type(ours), str(ours)) == (type(stock), str(stock))
    return True
