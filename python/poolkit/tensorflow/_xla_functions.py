"""Runs a rewritten copy in place of each function in which XLA would compile a pool.

XLA's kernels for TensorFlow's ops cannot be replaced, so the nodes are. That happens only as a
function is handed to the runtime. Its graph stays stock's, and so does all that is derived from
the graph: gradients, vectorized forms, saved models and converted ones.
"""

import functools
import itertools
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ._internals import internal
from ._xla_pools import PoolRewriter

# Other ops that name a function, such as tf.data's, may send it to another process.
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_CALLS |= {prefix + op for prefix in ("", "Stateless") for op in ("Case", "If", "While")}


class FunctionRewriter:
    """Making one checks TensorFlow, and changes nothing that a program could see."""

    def __init__(self, tf: ModuleType) -> None:
        self._tf = tf
        self._pools = PoolRewriter(tf)
        self._context = internal(tf, "python.eager.context", "context")
        self._function_class = internal(
            tf, "python.eager.polymorphic_function.atomic_function", "AtomicFunction"
        )
        self._copy_class = _class_of_copies(self._function_class)
        self._is_on = self._is_installed = False
        self._numbers = itertools.count()
        self._earlier: set[bytes] = set()
        # By the original's id, since it takes no weak reference, and by whether XLA compiles its
        # caller. None stands for the original.
        self._copies: dict[int, dict[bool, Any]] = {}

    def switch(self, *, on: bool) -> None:
        """A function that has run stays as it is, since random ops keep their state with it."""
        self._is_on = on
        if on and not self._is_installed:
            self._install()

    def _install(self) -> None:
        if self._context()._initialized:
            self._earlier = {name.encode() for name in self._context().list_function_names()}
        call, delete = self._function_class.call_flat, self._function_class.__del__
        executing_eagerly = self._tf.executing_eagerly

        @functools.wraps(call)
        def call_copy(function: Any, *arguments: Any) -> Any:
            if executing_eagerly() and function.name not in self._earlier:
                function = self._copy_of(function, in_xla=False) or function
            return call(function, *arguments)

        def delete_with_copies(function: Any) -> None:
            self._copies.pop(id(function), None)
            delete(function)

        self._function_class.__del__ = delete_with_copies
        self._function_class.call_flat = call_copy
        self._is_installed = True

    def _copy_of(self, function: Any, *, in_xla: bool) -> Any:
        copies = self._copies.setdefault(id(function), {})
        if in_xla not in copies:
            rewrites = self._is_on and self._has_only_local_cpus()
            copies.setdefault(in_xla, self._rewrite(function, in_xla=in_xla) if rewrites else None)
        return copies[in_xla]

    def _has_only_local_cpus(self) -> bool:
        """A function has no device until it runs, and only this process's CPU has the handler."""
        devices = self._tf.config.list_logical_devices()
        return all(device.name.startswith("/device:CPU:") for device in devices)

    def _rewrite(self, function: Any, *, in_xla: bool) -> Any:
        definition = function.definition
        if "_XlaMustCompile" in definition.attr:
            in_xla |= definition.attr["_XlaMustCompile"].b
        pools = self._pools.rewrite(definition, function.graph) if in_xla else []
        has_changed = bool(pools)

        children = [child for child in function.children if isinstance(child, self._function_class)]
        by_name = {child.name.decode(): child for child in children}
        for callee in _callees(definition):
            child = by_name.get(callee.name)
            if child and (copy := self._copy_of(child, in_xla=in_xla)):
                callee.name = copy.name
                children.append(copy)
                has_changed = True
        if not has_changed:
            return None

        definition.signature.name += f"_poolkit_{next(self._numbers)}"
        context = self._context()
        context.add_function_def(definition)
        copy = self._copy_class(
            definition.signature.name,
            context,
            function.function_type,
            children,
            function.call_options,
        )
        copy.original_name, copy.pools = function.name, pools
        return copy


def _callees(definition: Any) -> Iterator[Any]:
    for node in definition.node_def:
        if node.op in _CALLS:
            for value in node.attr.values():
                yield from [value.func] if value.HasField("func") else value.list.func


def _class_of_copies(function_class: Any) -> Any:
    class Copy(function_class):  # type: ignore[misc]
        original_name: bytes
        pools: list[Any]

        @property
        def graph_debug_info(self) -> Any:
            """So that an error still shows the line of Python that made its node."""
            return self._bound_context.get_graph_debug_info(self.original_name)

    return Copy
