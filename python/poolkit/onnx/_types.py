"""ONNX's types and stored tensors, as poolkit's dtypes, shapes and arrays."""

from collections.abc import Collection, Sequence
from typing import Any

import onnx
from numpy.typing import NDArray

from .. import Value
from .._base.dtypes import NAMES
from .._base.errors import InvalidArgumentError, UnsupportedError

Extents = tuple[int | None, ...]

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
NUMBERS = FLOATS + INTEGERS
INDICES = ("int32", "int64")

_MAX_RANK = 8
_ELEMENTS = onnx.TensorProto.DataType
_DTYPES = {onnx.helper.np_dtype_to_tensor_dtype(dtype): name for dtype, name in NAMES.items()}
_DTYPES[onnx.TensorProto.BFLOAT16] = "bfloat16"


def dtype_of(element: int | str) -> str:
    """The dtype for the number or name of an ONNX element type."""
    if isinstance(element, str):
        if element not in _ELEMENTS.keys():  # noqa: SIM118 (It is no dict.)
            raise InvalidArgumentError(f"{element!r} is not an element type")
        element = int(_ELEMENTS.Value(element))
    if element <= onnx.TensorProto.UNDEFINED:
        raise InvalidArgumentError("the element type is undefined")
    if element not in _DTYPES:
        name = _ELEMENTS.Name(element).lower() if element in _ELEMENTS.values() else element
        raise UnsupportedError(f"graphs have no element type {name}")
    return _DTYPES[element]


def declared_dtype(declared: Any) -> str:
    """The dtype in a TypeProto."""
    kind = declared.WhichOneof("value")
    if kind is None:
        raise InvalidArgumentError("it has no type")
    if kind != "tensor_type":
        kind = kind.removesuffix("_type").replace("_", " ")
        raise UnsupportedError(f"graphs hold only dense tensors, and no {kind}")
    return dtype_of(declared.tensor_type.elem_type)


def check_rank(rank: int) -> None:
    """A valid model with too high a rank is listed as unsupported, not reported as invalid."""
    if rank > _MAX_RANK:
        raise UnsupportedError(f"tensors have at most {_MAX_RANK} axes, and this has {rank}")


def declared_shape(declared: Any) -> Extents:
    """The shape in a TypeProto. Some exporters write -1 for an unknown extent."""
    if not declared.tensor_type.HasField("shape"):
        raise UnsupportedError("its rank is unknown")
    check_rank(len(declared.tensor_type.shape.dim))
    return tuple(
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else None
        for axis in declared.tensor_type.shape.dim
    )


def array_of(tensor: Any) -> NDArray[Any]:
    """The contents of a TensorProto."""
    dtype_of(tensor.data_type)
    check_rank(len(tensor.dims))
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        # The onnx package would look for the file in the working directory.
        raise InvalidArgumentError("its data is in another file, so load the model by its path")
    message = f"its data does not make a tensor of shape {list(tensor.dims)}"
    if any(extent < 0 for extent in tensor.dims):
        raise InvalidArgumentError(message)
    try:
        array: NDArray[Any] = onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidArgumentError(message) from error
    return array


def inferred_types(model: Any) -> dict[str, Any]:
    """The TypeProto of each tensor that the model declares or ONNX's own inference finds."""
    try:
        graph = onnx.shape_inference.infer_shapes(model).graph
    except Exception:  # A model of over 2 GB, for one.
        graph = model.graph
    return {entry.name: entry.type for entry in (*graph.output, *graph.value_info)}


def common_dtype(values: Sequence[Value], allowed: Collection[str] | None = None) -> str:
    """The one dtype of some inputs of a node."""
    dtype, *others = dict.fromkeys(value.dtype for value in values)
    if others:
        raise InvalidArgumentError(f"its inputs must have one type but are {dtype} and {others[0]}")
    if allowed is not None and dtype not in allowed:
        raise InvalidArgumentError(f"an input must be {' or '.join(allowed)} but is {dtype}")
    return dtype
