"""The exceptions that poolkit raises, besides the built-in MemoryError."""

import contextlib
import reprlib
from collections.abc import Iterator


class PoolkitError(Exception):
    """The base of poolkit's exceptions. Each attribute is None where it does not apply.

    Attributes:
        op: The op that failed.
        argument: The argument at fault.
        dimension: The tensor axis at fault.
        value: The offending integer.
        node: The name of the graph's node that failed.
    """

    def __init__(
        self,
        message: str,
        op: str | None = None,
        argument: str | None = None,
        dimension: int | None = None,
        value: int | None = None,
        node: str | None = None,
    ) -> None:
        super().__init__(message)
        self.op = op or None
        self.argument = argument or None
        self.dimension = dimension
        self.value = value
        self.node = node or None


class InvalidArgumentError(PoolkitError, ValueError):
    """The call is wrong on every back end."""


class UnsupportedError(PoolkitError, NotImplementedError):
    """The call makes sense, but poolkit cannot serve it."""


class DeviceError(PoolkitError, RuntimeError):
    """A device is missing or has failed."""


class NodeError(PoolkitError, RuntimeError):
    """A function of a user's node raised an exception, which is this one's `__cause__`."""


class BadResultError(Exception):
    """Such a function returned something wrong. It holds a message and an argument's name."""


def caused_by(error: NodeError, cause: BaseException | None) -> BaseException:
    """What to raise for a user's exception. A request to stop, such as Ctrl-C, stays what it is."""
    if cause is not None and not isinstance(cause, Exception):
        return cause
    error.__cause__ = cause
    return error


def summary_of(error: BaseException) -> str:
    """The type and the first line of an exception."""
    try:
        line = str(error).partition("\n")[0].encode(errors="backslashreplace").decode()
    except Exception:
        line = ""
    return f"{type(error).__name__}: {line}".removesuffix(": ")


def blame(error: PoolkitError, node: str) -> None:
    """Names the node, as the C++ library does."""
    error.node = node
    error.args = (f"node {node!a}: {error}",)


def refusal(
    op: str, argument: str, message: str, kind: type[PoolkitError] = InvalidArgumentError
) -> PoolkitError:
    """An error worded as the C++ library words its own."""
    return kind(f"{op}: {argument} {message}", op, argument)


@contextlib.contextmanager
def copying(op: str, argument: str) -> Iterator[None]:
    """Names the argument if memory runs out. A range or a view can be far smaller than its copy."""
    try:
        yield
    except MemoryError:
        raise MemoryError(f"{op}: out of memory for a copy of {argument}") from None


def shown(value: object) -> str:
    """Any value, short and on one line, for a message."""
    try:
        text = reprlib.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return "huge"
    return " ".join(text.split()).encode("ascii", "backslashreplace").decode()
