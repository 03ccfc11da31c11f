"""The error that the command itself raises."""


class CommandError(Exception):
    """Something that the user can mend. It is shown as one line, without a traceback."""


def reason_for(error: Exception) -> str:
    """Another error's cause, to stand after the name of the file."""
    if isinstance(error, MemoryError):
        return "out of memory"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
