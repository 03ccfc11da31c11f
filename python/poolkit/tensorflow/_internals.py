"""Finds what TensorFlow does not export, and so may have moved."""

import ctypes
import importlib
import os
import sys
from types import ModuleType
from typing import Any

from .._base.errors import UnsupportedError


def unsupported(tf: ModuleType, reason: str) -> UnsupportedError:
    return UnsupportedError(f"poolkit cannot serve TensorFlow {tf.__version__}: {reason}")


def internal(tf: ModuleType, module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(f"tensorflow.{module}"), name)
    except (ImportError, AttributeError) as error:
        raise unsupported(tf, f"it has no tensorflow.{module}.{name}") from error


def loaded_library(tf: ModuleType, stem: str) -> ctypes.CDLL:
    """Only the copy that TensorFlow has loaded, and without making its symbols global."""
    name = f"lib{stem}.2.dylib" if sys.platform == "darwin" else f"lib{stem}.so.2"
    try:
        return ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError as error:
        raise unsupported(tf, f"it has not loaded {name}") from error
