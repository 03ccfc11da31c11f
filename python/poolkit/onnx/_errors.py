"""The errors of `load`. Code below the importer gives only a reason, and these add the location."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from .._base.errors import InvalidArgumentError, UnsupportedError

OP = "onnx.load"


@dataclass(frozen=True)
class Location:
    """A part of a model, such as "input 'x'", and its name if it is a node."""

    description: str
    node: str | None = None


def malformed(message: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{OP}: {message}", OP)


@contextlib.contextmanager
def blaming(location: Location) -> Iterator[None]:
    """Adds the location to an `InvalidArgumentError`."""
    try:
        yield
    except InvalidArgumentError as cause:
        message = f"{OP}: {location.description}: {cause}"
        error = InvalidArgumentError(message, OP, cause.argument, cause.dimension, cause.value)
        error.node = location.node
        raise error from cause


def all_refused(refusals: list[tuple[Location, str]]) -> UnsupportedError:
    """One error for all that is unsupported. Its `node` is the first node among them."""
    lines = "".join(f"\n  {location.description}: {reason}" for location, reason in refusals)
    error = UnsupportedError(f"{OP}: these parts of the model are unsupported:{lines}", OP)
    error.node = next((location.node for location, _ in refusals if location.node), None)
    return error
