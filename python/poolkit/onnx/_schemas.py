"""Holds a node to its op's schema, and reads its attributes."""

from typing import Any

import onnx

from .._base.errors import InvalidArgumentError, UnsupportedError
from ._types import array_of

# The translators know every version of their ops up to this one. A later one may mean anything.
NEWEST_VERSION = 29

_Kind = onnx.AttributeProto.AttributeType


def schema_of(node: Any, opset: int | None) -> Any:
    """The schema of a standard op in the model's opset, once the node is known to follow it."""
    if opset is None:
        raise InvalidArgumentError("the model imports no opset for it")
    if opset > (known := onnx.defs.onnx_opset_version()):
        raise UnsupportedError(f"opset {opset} is newer than {known}, the onnx package's last")
    if opset < 1 or not onnx.defs.has(node.op_type, opset):
        raise InvalidArgumentError(f"opset {opset} has no such op")
    schema = onnx.defs.get_schema(node.op_type, opset)
    if schema.since_version > NEWEST_VERSION:
        raise UnsupportedError(f"version {schema.since_version} of the op is newer than poolkit")
    _check_arity("input", node.input, schema.inputs, schema.min_input, schema.max_input)
    _check_arity("output", node.output, schema.outputs, schema.min_output, schema.max_output)
    _check_attributes(node, schema)
    return schema


def attributes_of(node: Any, schema: Any = None) -> dict[str, Any]:
    """The attributes as numbers, strings, arrays and lists. A schema adds its defaults."""
    rules = schema.attributes.items() if schema else ()
    found = {name: _read(rule.default_value) for name, rule in rules if rule.default_value.type}
    if len({attribute.name for attribute in node.attribute}) < len(node.attribute):
        raise InvalidArgumentError("an attribute is given twice")
    return found | {attribute.name: _read(attribute) for attribute in node.attribute}


def _check_arity(role: str, names: Any, formals: Any, least: int, most: int) -> None:
    if not least <= len(names) <= most:
        bound = f"at least {least}" if len(names) < least else f"at most {most}"
        raise InvalidArgumentError(f"the number of {role}s must be {bound} but is {len(names)}")
    for position, name in enumerate(names):
        formal = formals[min(position, len(formals) - 1)]
        if not name and formal.option != onnx.defs.OpSchema.FormalParameterOption.Optional:
            raise InvalidArgumentError(f"the {role} {formal.name} is missing")


def _check_attributes(node: Any, schema: Any) -> None:
    rules = schema.attributes
    given = {attribute.name: attribute.type for attribute in node.attribute}
    if unknown := [repr(name) for name in given if name not in rules]:
        version = f"version {schema.since_version} of the op"
        raise UnsupportedError(f"{version} has no attribute {' or '.join(unknown)}")
    for name, rule in rules.items():
        if name not in given:
            if rule.required:
                raise InvalidArgumentError(f"the attribute {name} is missing")
        elif given[name] != int(rule.type):
            kinds = f"{_Kind.Name(int(rule.type))} but is {_Kind.Name(given[name])}"
            raise InvalidArgumentError(f"the attribute {name} must be {kinds}")


def _read(attribute: Any) -> Any:
    if attribute.ref_attr_name or not attribute.type:
        raise InvalidArgumentError(f"the attribute {attribute.name} has no value")
    return _plain(onnx.helper.get_attribute_value(attribute))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(element) for element in value]
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return array_of(value) if isinstance(value, onnx.TensorProto) else value
