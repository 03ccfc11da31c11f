"""XNNPACK's pools and rearrangements, through one-op models in LiteRT, which bundles it."""

from importlib import metadata
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import poolkit
from cases import Array, Route
from layer_cases import LayerCase

_OPS, _OPTIONS = schema.BuiltinOperator, schema.BuiltinOptions


def version() -> str:
    return f"of LiteRT {metadata.version('ai-edge-litert')}"


def _model(code: int, x: Array, shape: Any, constant: Any = None, **options: Any) -> bytes:
    """`constant` is the op's second input, if it has one."""
    kind: dict[str, Any] = {"type": schema.TensorType.FLOAT32}
    if x.dtype == np.uint8:
        quantization = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
        kind = {"type": schema.TensorType.UINT8, "quantization": quantization}
    tensors = [schema.TensorT(shape=list(extents), **kind) for extents in (x.shape, shape)]
    buffers, inputs = [schema.BufferT()], [0]
    if constant is not None:
        buffers.append(schema.BufferT(data=np.array(constant, np.int32).view(np.uint8)))
        tensors.append(schema.TensorT([len(constant)], schema.TensorType.INT32, buffer=1))
        inputs.append(2)
    op = schema.OperatorT(inputs=inputs, outputs=[1], **options)
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[1], operators=[op])],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _routes(case: LayerCase, model: bytes, x: Array, mirrored: tuple[int, ...] = ()) -> list[Route]:
    interpreter = Interpreter(model_content=model, num_threads=poolkit.get_num_threads())
    interpreter.allocate_tensors()
    if all(op["op_name"] != "DELEGATE" for op in interpreter._get_ops_details()):
        raise SystemExit(f"LiteRT did not hand this to XNNPACK: {case.problem}")
    interpreter.set_tensor(0, np.ascontiguousarray(np.flip(x, mirrored)))

    def result() -> Any:
        return np.flip(interpreter.get_tensor(1), mirrored).reshape(case.out.shape)

    return [Route.writing(interpreter.invoke, result)]


def _as_pictures(case: LayerCase, array: Array) -> Array:
    """XNNPACK is channels-last, so channels-first planes become pictures of one channel."""
    plane = [1, *case.spatial(array.shape)][-2:]
    return array.reshape(-1, *plane, array.shape[-1] if case.channels_last else 1)


def _pool(case: LayerCase) -> list[Route]:
    """The format's "same" puts the odd element of padding last, so the pictures go in mirrored."""
    x, y = _as_pictures(case, case.x), _as_pictures(case, case.out)
    window, strides, padding = (
        [unit, *values][-2:]
        for unit, values in ((1, case.window), (1, case.strides), (0, case.padding))
    )
    for axis in range(2 * any(padding)):
        extent, outputs = x.shape[1 + axis], y.shape[1 + axis]
        needed = max((outputs - 1) * strides[axis] + window[axis] - extent, 0)
        if outputs != -(-extent // strides[axis]) or padding[axis] != needed - needed // 2:
            return []
    options = schema.Pool2DOptionsT(
        padding=schema.Padding.SAME if any(padding) else schema.Padding.VALID,
        filterHeight=window[0],
        filterWidth=window[1],
        strideH=strides[0],
        strideW=strides[1],
    )
    code = _OPS.AVERAGE_POOL_2D if case.averages else _OPS.MAX_POOL_2D
    model = _model(
        code, x, y.shape, builtinOptionsType=_OPTIONS.Pool2DOptions, builtinOptions=options
    )
    return _routes(case, model, x, (1, 2) if any(padding) else ())


def _mean(case: LayerCase) -> list[Route]:
    options = schema.ReducerOptionsT(keepDims=True)
    kind = {"builtinOptionsType": _OPTIONS.ReducerOptions, "builtinOptions": options}
    model = _model(_OPS.MEAN, case.x, case.out.shape, case.spatial_axes, **kind)
    return _routes(case, model, case.x)


def _rearrangement(case: LayerCase) -> list[Route]:
    shape, order = case.permutation()
    x = case.x.reshape(shape)
    return _routes(case, _model(_OPS.TRANSPOSE, x, x.transpose(order).shape, order), x)


def routes(case: LayerCase) -> list[Route]:
    if case.block:
        return _rearrangement(case)
    if not case.window or case.rank > 2 or case.backward:
        return []
    return _pool(case) + (_mean(case) if case.is_global_average else [])
