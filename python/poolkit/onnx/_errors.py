"""The errors of `load`. Code below the importer gives only a reason, and these add the place."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from .._base.errors import InvalidArgumentError, UnsupportedError

OP = "onnx.load"


@dataclass(frozen=True)
class Place:
    """A part of a model, such as "input 'x'", and its name if it is a node."""

    description: str
    node: str | None = None


def malformed(complaint: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{OP}: {complaint}", OP)


@contextlib.contextmanager
def blaming(place: Place) -> Iterator[None]:
    """Adds the place to an `InvalidArgumentError`."""
    try:
        yield
    except InvalidArgumentError as cause:
        message = f"{OP}: {place.description}: {cause}"
        error = InvalidArgumentError(message, OP, cause.argument, cause.dimension, cause.value)
        error.node = place.node
        raise error from cause


def all_refused(refusals: list[tuple[Place, str]]) -> UnsupportedError:
    """One error for all that is unsupported. Its `node` is the first node among them."""
    lines = "".join(f"\n  {place.description}: {reason}" for place, reason in refusals)
    error = UnsupportedError(f"{OP}: these parts of the model are unsupported:{lines}", OP)
    error.node = next((place.node for place, _ in refusals if place.node), None)
    return error
