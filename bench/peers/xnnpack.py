"""XNNPACK's uint8 max pooling, through a one-op model in LiteRT, which ships a current build."""

from importlib import metadata
from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from cases import Route
from layer_cases import LayerCase


def version() -> str:
    return f"of LiteRT {metadata.version('ai-edge-litert')}"


def _model(case: LayerCase, shapes: list[list[int]]) -> bytes:
    quantization = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
    tensors = [
        schema.TensorT(shape=shape, type=schema.TensorType.UINT8, quantization=quantization)
        for shape in shapes
    ]
    options = schema.Pool2DOptionsT(
        padding=schema.Padding.SAME if any(case.padding) else schema.Padding.VALID,
        filterHeight=case.window[0],
        filterWidth=case.window[1],
        strideH=case.strides[0],
        strideW=case.strides[1],
    )
    pool = schema.OperatorT(
        inputs=[0],
        outputs=[1],
        builtinOptionsType=schema.BuiltinOptions.Pool2DOptions,
        builtinOptions=options,
    )
    code = schema.BuiltinOperator.MAX_POOL_2D
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[1], operators=[pool])],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _is_valid_or_same(case: LayerCase) -> bool:
    """These are the only paddings that the model format has."""
    return not any(case.padding) or all(
        stride == 1 and 2 * padding + 1 == window
        for window, stride, padding in zip(case.window, case.strides, case.padding, strict=True)
    )


def routes(case: LayerCase) -> list[Route]:
    if case.op != "max_pool" or case.rank != 2 or not _is_valid_or_same(case):
        return []
    # XNNPACK is channels-last, so channels-first planes become pictures of one channel.
    shapes = [
        list(shape) if case.channels_last else [shape[0] * shape[1], *shape[2:], 1]
        for shape in (case.x.shape, case.out.shape)
    ]
    interpreter = Interpreter(model_content=_model(case, shapes), num_threads=1)
    interpreter.allocate_tensors()
    if all(op["op_name"] != "DELEGATE" for op in interpreter._get_ops_details()):
        raise SystemExit(f"LiteRT did not hand this to XNNPACK: {case.problem}")
    interpreter.set_tensor(0, case.x.reshape(shapes[0]))

    def result() -> Any:
        return interpreter.get_tensor(1).reshape(case.out.shape)

    return [Route(interpreter.invoke, result)]
