"""Imports ONNX models as graphs. Only `load` needs the `onnx` package."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._custom_node import CustomNode

if TYPE_CHECKING:
    from .. import Graph
    from ._custom import Translator

__all__ = ["CustomNode", "load"]


def load(path_or_model: Any, *, custom: Mapping[str, Translator] | None = None) -> Graph:
    """A `Graph` that computes an ONNX model, under the model's input and output names.

    Args:
        path_or_model: A path, the bytes of a model, or an `onnx.ModelProto`, which is not changed.
        custom: Functions for further ops, by op type such as "Conv" or "com.microsoft.Gelu". Each
            takes a `CustomNode`, and returns a `Value` or one for each output.

    Raises:
        UnsupportedError: It lists every node that cannot be imported, each with its reason.
        InvalidArgumentError: The model is malformed or truncated.
        ImportError: The `onnx` package is not installed.
        OSError: The file cannot be read.
    """
    try:
        importlib.import_module("onnx")
    except ImportError as error:
        message = "onnx.load: the onnx package is needed; install it with `pip install onnx`"
        raise ImportError(message, name="onnx") from error
    from ._importer import import_model  # noqa: PLC0415 (It imports onnx.)

    return import_model(path_or_model, {} if custom is None else custom)
