"""The error of the command's own making."""


class CommandError(Exception):
    """Something that the user can mend. It is shown as one line, without a traceback."""
