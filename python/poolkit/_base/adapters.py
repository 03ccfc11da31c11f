"""What the framework adapters share: finding their framework and their own library."""

import ctypes
import importlib
import re
from pathlib import Path
from types import ModuleType

from .. import _core
from .errors import UnsupportedError


def import_framework(name: str) -> ModuleType:
    """The module `name`, which is also that of its adapter and of its extra."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        message = f"poolkit.{name} needs the {name} package: pip install 'poolkit[{name}]'"
        raise ImportError(message, name=name) from error


def release_of(version: str) -> tuple[int, ...]:
    """The leading numbers of a version, such as (2, 10, 0) for "2.10.0a0+git"."""
    match = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def load_adapter(name: str) -> ctypes.CDLL:
    """The library that is built from adapters/`name`."""
    path = Path(_core.__file__).with_name(f"libpoolkit_{name}.so")
    if not path.exists():
        raise UnsupportedError(f"poolkit was built without its {name} adapter ({path.name})")
    return ctypes.CDLL(str(path))
