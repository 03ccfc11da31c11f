"""Reads a model, and checks that its tensors are wired up properly."""

import os
from collections.abc import Iterable
from typing import Any

import onnx

from .._base.errors import InvalidArgumentError, refusal, shown
from ._errors import OP, Location, blaming, malformed

STANDARD_DOMAINS = ("", "ai.onnx")


def read(source: Any) -> Any:
    """The ModelProto of a path, bytes or a ModelProto."""
    model = source if isinstance(source, onnx.ModelProto) else _parse(source)
    if not model.HasField("graph"):
        raise malformed("the model has no graph, so it is empty, truncated or not ONNX")
    if not model.opset_import:
        raise malformed("the model imports no opset, so it may be truncated")
    _check_wiring(model.graph)
    return model


def opset_of(model: Any, domain: str = "") -> int | None:
    names = STANDARD_DOMAINS if domain in STANDARD_DOMAINS else [domain]
    versions = [entry.version for entry in model.opset_import if entry.domain in names]
    return max(versions, default=None)


def op_name(node: Any) -> str:
    """With its domain, unless that is the standard one."""
    return str(node.op_type) if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def location_of(node: Any, position: int) -> Location:
    """A node without a name goes by its op and position, as in "MaxPool_3"."""
    name = node.name or f"{node.op_type}_{position}"
    return Location(f"node {name!r} ({op_name(node)})", name)


def initializer_names(graph: Any) -> list[str]:
    sparse = [tensor.values for tensor in graph.sparse_initializer]
    return [tensor.name for tensor in (*graph.initializer, *sparse)]


def _parse(source: Any) -> Any:
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not isinstance(source, bytes | bytearray | memoryview):
        message = f"must be a path, bytes or a ModelProto but is {shown(source)}"
        raise refusal(OP, "path_or_model", message)
    try:
        return onnx.load(source) if is_path else onnx.load_model_from_string(bytes(source))
    except (OSError, MemoryError):
        raise
    except Exception as error:  # Each format's parser has classes of its own.
        what = repr(os.fspath(source)) if is_path else "the data"
        raise malformed(f"{what} is not a whole ONNX model: {error}") from error


def _check_text(names: Iterable[Any]) -> None:
    # Protobuf hands over bytes where a string does not decode.
    for name in names:
        if not isinstance(name, str):
            raise InvalidArgumentError(f"the name {shown(name)} is not UTF-8")


def _distinct(role: str, names: list[str]) -> set[str]:
    seen: set[str] = set()
    with blaming(Location(f"the model's {role}s")):
        _check_text(names)
        for name in names:
            if not name or name in seen:
                raise InvalidArgumentError(f"{name!r} occurs twice" if name else "one has no name")
            seen.add(name)
    return seen


def _check_wiring(graph: Any) -> None:
    defined = _distinct("input", [entry.name for entry in graph.input])
    defined |= _distinct("initializer", initializer_names(graph))
    for position, node in enumerate(graph.node):
        with blaming(location_of(node, position)):
            attributes = [attribute.name for attribute in node.attribute]
            _check_text([node.name, node.op_type, node.domain, *node.output, *attributes])
            for name in filter(None, node.input):
                if name not in defined:
                    raise InvalidArgumentError(f"nothing before it defines its input {name!r}")
            for name in filter(None, node.output):
                if name in defined:
                    raise InvalidArgumentError(f"its output {name!r} is defined twice")
                defined.add(name)
    outputs = dict.fromkeys(entry.name for entry in graph.output)  # One may be listed twice.
    if missing := _distinct("output", list(outputs)) - defined:
        raise malformed(f"nothing defines the output {min(missing)!r}")
