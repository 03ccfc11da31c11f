"""The `poolkit` command. Its modules are not part of the Python API."""

from ._main import main

__all__ = ["main"]
