"""Walks a model and builds its graph, going on past what is unsupported so as to list it all."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from .. import Graph
from .._base.errors import InvalidArgumentError, PoolkitError, UnsupportedError
from . import _custom, _model, _schemas, _types
from ._elements import SPARSE
from ._errors import Location, all_refused, blaming
from ._node import Node
from ._ops import OPS, Op
from ._tensor import Tensor, UnavailableError


def import_model(source: Any, custom: Mapping[str, _custom.Translator]) -> Graph:
    _custom.check(custom)
    return _Importer(_model.read(source), custom).build()


class _Importer:
    def __init__(self, model: Any, custom: Mapping[str, _custom.Translator]) -> None:
        self.model = model
        self.custom = custom
        self.opset = _model.opset_of(model)
        self.graph = Graph()
        self.tensors: dict[str, Tensor] = {}
        self.refusals: list[tuple[Location, str]] = []
        self.output_names = {entry.name for entry in model.graph.output}
        self.used = self.output_names.union(*(node.input for node in model.graph.node)) - {""}
        parts = (name.rpartition("/") for name in self.output_names)
        self.output_scopes = {scope for scope, _, last in parts if last.islower()}
        # No cached_property: before Python 3.12 all instances share a lock, which a fork can catch.
        self.inferred_types: dict[str, Any] | None = None

    def build(self) -> Graph:
        source = self.model.graph
        for tensor in source.initializer:
            with self.defining("initializer", tensor.name):
                self.tensors[tensor.name] = Tensor(self.graph, _types.array_of(tensor))
        for tensor in source.sparse_initializer:
            self.tensors[tensor.values.name] = Tensor(self.graph, None, refusal=SPARSE)
        for entry in source.input:
            if entry.name not in self.tensors:  # Old models list their initializers as inputs.
                self.add_input(entry)
        for position, proto in enumerate(source.node):
            self.add_node(proto, _model.location_of(proto, position))
        for entry in source.output:
            if reason := self.tensors[entry.name].refusal:
                self.refusals.append((Location(f"output {entry.name!r}"), reason))
        if self.refusals:
            raise all_refused(self.refusals)
        for entry in source.output:
            self.add_output(entry)
        return self.graph

    @contextlib.contextmanager
    def defining(self, role: str, name: str) -> Iterator[None]:
        """If the tensor is unsupported, each node that reads it will say so."""
        try:
            with blaming(Location(f"{role} {name!r}")):
                yield
        except UnsupportedError as error:
            self.tensors[name] = Tensor(self.graph, None, refusal=str(error))

    def add_input(self, entry: Any) -> None:
        with self.defining("input", entry.name):
            dtype, shape = _types.declared_dtype(entry.type), _types.declared_shape(entry.type)
            value = self.graph.placeholder(dtype, shape, name=entry.name)
            self.tensors[entry.name] = Tensor(self.graph, value)
        if reason := self.tensors[entry.name].refusal:
            self.refusals.append((Location(f"input {entry.name!r}"), reason))

    def add_output(self, entry: Any) -> None:
        with blaming(Location(f"output {entry.name!r}")):
            with self.graph.scope(self.scope_for(entry.name)):
                value = self.tensors[entry.name].value()
            if entry.type.tensor_type.elem_type:
                try:
                    declared = _types.declared_dtype(entry.type)
                except UnsupportedError:
                    declared = "another type"
                if declared != value.dtype:
                    raise InvalidArgumentError(f"it is declared as {declared} but is {value.dtype}")
            self.graph.add_output(value, entry.name)

    def scope_for(self, name: str) -> str:
        """A scope in which no automatic name can take an output's name."""
        while name in self.output_scopes:
            name += "_"
        return name

    def add_node(self, proto: Any, location: Location) -> None:
        inputs = [self.tensors[name] if name else None for name in proto.input]
        try:
            with blaming(location), self.graph.scope(self.scope_for(str(location.node))):
                outputs = self.translate(proto, inputs)
        except (UnsupportedError, UnavailableError) as error:
            if isinstance(error, UnsupportedError):
                self.refusals.append((location, str(error)))
            outputs = [self.stand_in(name) for name in proto.output]
        self.tensors.update(zip(proto.output, outputs, strict=False))

    def translate(self, proto: Any, inputs: list[Tensor | None]) -> list[Tensor]:
        translator, schema = _custom.find(self.custom, proto), None
        if translator is None:
            if proto.domain not in _model.STANDARD_DOMAINS:
                raise UnsupportedError(f"poolkit has no op of the domain {proto.domain!r}")
            if proto.op_type not in OPS:
                raise UnsupportedError("poolkit has no such op")
            schema = _schemas.schema_of(proto, self.opset)
        for name, tensor in zip(proto.input, inputs, strict=True):
            if tensor and tensor.refusal:
                raise UnsupportedError(f"input {name!r}: {tensor.refusal}")
        used = [name in self.used for name in proto.output]
        node = Node(self.graph, _schemas.attributes_of(proto, schema), inputs, used)
        if translator is None:
            return self.apply(OPS[proto.op_type], node)
        values = _custom.translate(translator, node, _model.opset_of(self.model, proto.domain))
        return [Tensor(self.graph, value) for value in values]

    def apply(self, op: Op, node: Node) -> list[Tensor]:
        result = op.translate(node)
        given = node.all_inputs()
        fixed = all(tensor.fixed for tensor in given)
        never_negative = op.signs_from is not None and all(
            tensor.never_negative for tensor in given[op.signs_from]
        )
        return [
            content
            if isinstance(content, Tensor)
            else Tensor(self.graph, content, fixed=fixed, never_negative=never_negative)
            for content in (result if isinstance(result, list) else [result])
        ]

    def stand_in(self, name: str) -> Tensor:
        """A placeholder for an output of a refused node, so that later nodes can be tried."""
        if self.inferred_types is None:
            self.inferred_types = _types.inferred_types(self.model)
        if declared := self.inferred_types.get(name):
            try:
                dtype = _types.declared_dtype(declared)
            except PoolkitError as error:
                refusal = str(error) if isinstance(error, UnsupportedError) else None
                return Tensor(self.graph, None, refusal=refusal)
            with contextlib.suppress(PoolkitError):
                shape = _types.declared_shape(declared)
                return Tensor(self.graph, self.graph.placeholder(dtype, shape))
        return Tensor(self.graph, None)
