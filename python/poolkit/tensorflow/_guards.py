"""The checks that a kernel comes too late to make.

The oneDNN rewrite aborts the process on a maximum whose `ksize` or `strides` do not fit an int32,
or whose floats are in NCHW_VECT_C. An eager call with either is refused here. In a graph, shape
inference refuses the first. XLA may yet compile the second, so it becomes a MaxPoolV2, which the
rewrite leaves alone.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

_PARAMETERS = ("input", "ksize", "strides", "padding", "explicit_paddings", "data_format", "name")


def guard_max_pools(tf: ModuleType, generated_ops: ModuleType) -> None:
    """Wraps the functions behind `tf.nn` and Keras, and their copies in `tf.raw_ops`."""
    places = [(generated_ops, "max_pool", "max_pool3d")]
    for raw_ops in {tf.raw_ops, tf.compat.v1.raw_ops, tf.compat.v2.raw_ops}:
        places.append((raw_ops, "MaxPool", "MaxPool3D"))
    for module, planes, volumes in places:
        for name in (planes, volumes):
            if function := getattr(module, name, None):
                setattr(module, name, _guarded(tf, function, may_have_vectors=name == planes))


def _guarded(
    tf: ModuleType, function: Callable[..., Any], *, may_have_vectors: bool
) -> Callable[..., Any]:
    @functools.wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        named = dict(zip(_PARAMETERS, arguments, strict=False), **keywords)
        fault = _overflow(named)
        if may_have_vectors and not fault and _has_floats_in_vectors(tf, named):
            if not tf.executing_eagerly():
                named.pop("explicit_paddings", None)
                return tf.raw_ops.MaxPoolV2(**named)
            fault = "Default MaxPoolingOp only supports NHWC on device type CPU, not NCHW_VECT_C"
        if fault and tf.executing_eagerly():
            raise tf.errors.InvalidArgumentError(None, None, fault)
        return function(*arguments, **keywords)

    return guarded


def _overflow(arguments: dict[str, Any]) -> str | None:
    try:
        for name in ("ksize", "strides"):
            values = arguments[name]
            for index in range(len(values)):  # Iterating could use up an iterator.
                if not -(2**31) <= (value := int(values[index])) < 2**31:
                    return f"Attr {name} has value {value} out of range for an int32"
    except (TypeError, ValueError, LookupError, OverflowError):
        pass  # TensorFlow has its own words for arguments of the wrong type.
    return None


def _has_floats_in_vectors(tf: ModuleType, arguments: dict[str, Any]) -> bool:
    layout = arguments.get("data_format")
    if layout not in ("NCHW_VECT_C", b"NCHW_VECT_C") or "input" not in arguments:
        return False
    # Converting adds a node to a graph, whose random ops take their seeds from the count of nodes.
    x = arguments["input"]
    dtype = x.dtype if hasattr(x, "dtype") else tf.convert_to_tensor(x).dtype
    return bool(tf.as_dtype(dtype).is_floating)
