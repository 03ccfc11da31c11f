"""Turns a pool's node into a call of poolkit's XLA handler, by way of `XlaCallModule`."""

import bisect
import ctypes
import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from .._base import xla
from .._base.adapters import load_adapter
from .._base.errors import InvalidArgumentError, UnsupportedError
from .._plan import Plan, plan
from ._internals import internal, loaded_library, unsupported

# poolkit's op, and the inputs of TensorFlow's that it takes.
_OPS: dict[str, tuple[str, tuple[int, ...]]] = {
    name: (op, inputs)
    for names, op, inputs in (
        (("MaxPool", "MaxPoolV2", "MaxPool3D"), "max_pool", (0,)),
        (("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad"), "max_pool_grad", (0, 2)),
        (
            ("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad"),
            "max_pool_grad_grad",
            (0, 2),
        ),
        (("AvgPool", "AvgPool3D"), "avg_pool", (0,)),
        (("AvgPoolGrad", "AvgPool3DGrad"), "avg_pool_grad", (1,)),
    )
    for name in names
}
_ELEMENT_TYPES = {"bfloat16": "bf16", **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)}}
_ELEMENT_TYPES |= {f"{u}int{bits}": f"{u}i{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}

# xla::ffi::GetXlaFfiApi()
_GET_API = "_ZN3xla3ffi12GetXlaFfiApiEv"
_CALL_MODULE_VERSION = 9
_MAX_BATCH = 2**31 - 1


class PoolRewriter:
    """Making one registers the handler with TensorFlow's XLA."""

    def __init__(self, tf: ModuleType) -> None:
        self._tf = tf
        self._ops = internal(tf, "compiler.tf2xla.python.xla", "gen_xla_ops")
        stablehlo = "compiler.mlir.stablehlo.stablehlo"
        self._serialize = internal(tf, stablehlo, "serialize_portable_artifact_str")
        self._version = internal(tf, stablehlo, "get_current_version")()
        get_api = getattr(loaded_library(tf, "tensorflow_cc"), _GET_API, None)
        if get_api is None:
            raise unsupported(tf, "it does not export XLA's FFI, which xla=True needs")
        get_api.restype = ctypes.c_void_p
        register = load_adapter("xla").poolkit_xla_register_cpu
        register.argtypes, register.restype = [ctypes.c_void_p, ctypes.c_char_p], ctypes.c_bool
        if not register(get_api(), xla.TARGET.encode()):
            raise unsupported(tf, "its XLA refused the handler that xla=True needs")

    def rewrite(self, definition: Any, graph: Any) -> list[Any]:
        """Changes a `FunctionDef`, whose shapes are in `graph`.

        Returns the functions that it now calls, which last only while they are held.
        """
        pools = {op.name: op for op in graph.get_operations() if op.type in _OPS}
        functions = []
        for node in definition.node_def:
            operation = pools.get(node.name) if node.op in _OPS else None
            if operation and (function := self._replacement(operation)):
                _call_instead(node, operation, function)
                functions.append(function)
        return functions

    def _replacement(self, operation: Any) -> Any:
        """A function of the op's inputs, or None for XLA to run the op or to refuse it."""
        tf = self._tf
        _, taken = _OPS[operation.type]
        result = operation.outputs[0]
        options = self._options(operation)
        if options is None or not (found := _plan(operation, options)):
            return None
        min_batch = _min_batch(found, options)
        if min_batch > (_MAX_BATCH if result.shape[0] is None else result.shape[0]):
            return None

        def with_xla(*inputs: Any) -> Any:
            graph, attributes = tf.compat.v1.get_default_graph(), dict(operation.node_def.attr)
            return graph.create_op(operation.type, inputs, attrs=attributes).outputs[0]

        def pool(*inputs: Any) -> Any:
            operands = [self._with_static_shape(inputs[i]) for i in taken]
            if result.shape[0] is not None:
                return self._call_handler(found, operands, result)
            batch, padded_batch = tf.shape(inputs[taken[0]])[0], tf.shape(operands[0])[0]
            # XLA knows the padded batch when it compiles, and keeps only one branch.
            return tf.cond(
                padded_batch >= min_batch,
                lambda: self._call_handler(found, operands, result)[:batch],
                lambda: with_xla(*inputs),
            )

        specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in operation.inputs]
        return tf.function(pool, autograph=False).get_concrete_function(*specs)

    def _options(self, operation: Any) -> dict[str, Any] | None:
        """None unless the windows are known, and slide along spatial axes alone."""
        if operation.type.endswith("V2"):
            lists = [self._tf.get_static_value(tensor) for tensor in operation.inputs[-2:]]
            if any(values is None or values.ndim != 1 for values in lists):
                return None
            window, strides = (values.tolist() for values in lists)
        else:
            window, strides = operation.get_attr("ksize"), operation.get_attr("strides")
        layout, padding = (operation.get_attr(name).decode() for name in ("data_format", "padding"))
        if padding == "EXPLICIT" or not len(layout) == len(window) == len(strides):
            return None
        if any(values[layout.index(axis)] != 1 for values in (window, strides) for axis in "NC"):
            return None
        return {"layout": layout, "window": window, "strides": strides, "padding": padding.lower()}

    def _call_handler(self, found: Plan, operands: Sequence[Any], result: Any) -> Any:
        module = _module(found, [tensor.shape for tensor in operands], result.shape)
        return self._ops.xla_call_module(
            operands,
            version=_CALL_MODULE_VERSION,
            module=self._serialize(module, self._version),
            Sout=[result.shape],
            Tout=[result.dtype],
            platforms=["CPU"],
        )[0]

    def _with_static_shape(self, tensor: Any) -> Any:
        """XLA pads an extent that depends on data, as after `boolean_mask`, to its upper bound.

        A custom call cannot take such a tensor, so this one keeps the padding of an unknown batch
        as samples, and drops any other. For other tensors it compiles to nothing.
        """
        shape = tensor.shape
        for axis in range(shape.rank):
            tensor = self._ops.xla_remove_dynamic_dimension_size(tensor, axis)
        tensor = tensor[tuple(map(slice, shape))]
        tensor.set_shape(shape)
        return tensor


def _plan(operation: Any, options: dict[str, Any]) -> Plan | None:
    """The plan for one sample. The handler takes the batch from its buffers."""
    op, taken = _OPS[operation.type]
    result = operation.outputs[0]
    shapes = [*(operation.inputs[i].shape for i in taken), result.shape]
    if not all(shape.rank and shape[1:].is_fully_defined() for shape in shapes):
        return None
    if len({shape[0] for shape in shapes} - {None}) > 1 or result.dtype.name not in _ELEMENT_TYPES:
        return None
    shapes = [(1, *shape[1:]) for shape in shapes]
    try:
        found = plan(op, shapes[-1 if op == "avg_pool_grad" else 0], result.dtype, **options)
    except (InvalidArgumentError, UnsupportedError):
        return None
    # The gradients of a maximum take its result too, which poolkit does not read.
    if len(taken) == 2 and not operation.inputs[1].shape.is_compatible_with(
        [result.shape[0], *found.forward_shape[1:]]
    ):
        return None
    wanted = [shape for name, _, shape in found.inputs if name != "input_shape"]
    return found if shapes == [*wanted, found.output_shape] else None


def _min_batch(found: Plan, options: dict[str, Any]) -> int:
    """The least batch for which poolkit is faster than XLA, or else more than any batch."""
    sample = found.forward_shape[1:]
    is_global = math.prod(sample) == found.forward_shape[options["layout"].index("C")]
    # The gradient of a global average is a broadcast.
    can_fuse = "grad" not in found.op or (found.op == "avg_pool_grad" and is_global)

    def gains(batch: int) -> bool:
        geometry = (batch, *sample), options["window"], options["strides"]
        return not xla.is_faster(*geometry, can_fuse=can_fuse)

    return bisect.bisect_left(range(_MAX_BATCH + 1), True, lo=1, key=gains)


def _call_instead(node: Any, operation: Any, function: Any) -> None:
    """Both ops name their result `output`, so the nodes that read it need no change."""
    for attribute in operation.op_def.attr:
        node.attr.pop(attribute.name, None)
    node.op = "PartitionedCall"
    node.attr["f"].func.name = function.name
    for name, tensors in (("Tin", operation.inputs), ("Tout", operation.outputs)):
        node.attr[name].list.type.extend(tensor.dtype.as_datatype_enum for tensor in tensors)


def _module(found: Plan, operands: Sequence[Any], result: Any) -> str:
    """StableHLO for any batch. XLA fills that in as it compiles, and drops the shape operand."""

    def tensor(shape: Any) -> str:
        return f"tensor<?x{'x'.join(map(str, shape[1:]))}x{_ELEMENT_TYPES[found.dtype]}>"

    rank = result.rank
    names, types = [f"%x{i}" for i in range(len(operands))], list(map(tensor, operands))
    row_major = f"dense<{list(reversed(range(rank)))}> : tensor<{rank}xindex>"
    return f"""
      module attributes {{jax.uses_shape_polymorphism = true}} {{
        func.func public @main({", ".join(map(": ".join, zip(names, types, strict=True)))})
            -> {tensor(result)} {{
          %size = stablehlo.get_dimension_size %x0, dim = 0 : ({types[0]}) -> tensor<i32>
          %batch = stablehlo.reshape %size : (tensor<i32>) -> tensor<1xi32>
          %rest = stablehlo.constant dense<{list(result[1:])}> : tensor<{rank - 1}xi32>
          %shape = stablehlo.concatenate %batch, %rest, dim = 0
              : (tensor<1xi32>, tensor<{rank - 1}xi32>) -> tensor<{rank}xi32>
          %y = stablehlo.custom_call @{xla.TARGET}({", ".join(names)}, %shape) {{
            api_version = 4 : i32,
            backend_config = {{problem = "{found}"}},
            indices_of_shape_operands = dense<{len(names)}> : tensor<1xi64>,
            operand_layouts = [{f"{row_major}, " * len(names)}dense<0> : tensor<1xindex>],
            result_layouts = [{row_major}]
          }} : ({", ".join(types)}, tensor<{rank}xi32>) -> {tensor(result)}
          return %y : {tensor(result)}
        }}
      }}"""
