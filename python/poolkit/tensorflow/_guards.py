"""The checks that a kernel comes too late to make.

The oneDNN rewrite aborts the process on a maximum whose `ksize` or `strides` do not fit an int32,
or whose floats are in NCHW_VECT_C. Only eager calls are checked here. In a graph, shape inference
refuses the first, and XLA may yet compile the second.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

_PARAMETERS = ("input", "ksize", "strides", "padding", "explicit_paddings", "data_format")


def guard_max_pools(tf: ModuleType, generated_ops: ModuleType) -> None:
    """Wraps the functions behind `tf.nn` and Keras, and their copies in `tf.raw_ops`."""
    places = [(generated_ops, "max_pool"), (generated_ops, "max_pool3d")]
    for raw_ops in {tf.raw_ops, tf.compat.v1.raw_ops, tf.compat.v2.raw_ops}:
        places += [(raw_ops, "MaxPool"), (raw_ops, "MaxPool3D")]
    for module, name in places:
        if function := getattr(module, name, None):
            setattr(module, name, _guarded(tf, function))


def _guarded(tf: ModuleType, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        fault = _fault(tf, dict(zip(_PARAMETERS, arguments, strict=False), **keywords))
        if fault and tf.executing_eagerly():
            raise tf.errors.InvalidArgumentError(None, None, fault)
        return function(*arguments, **keywords)

    return guarded


def _fault(tf: ModuleType, arguments: dict[str, Any]) -> str | None:
    try:
        for name in ("ksize", "strides"):
            values = arguments[name]
            for index in range(len(values)):  # Iterating could use up an iterator.
                if not -(2**31) <= (value := int(values[index])) < 2**31:
                    return f"Attr {name} has value {value} out of range for an int32"
        in_vectors = arguments.get("data_format") in ("NCHW_VECT_C", b"NCHW_VECT_C")
        if in_vectors and tf.convert_to_tensor(arguments["input"]).dtype.is_floating:
            return "Default MaxPoolingOp only supports NHWC on device type CPU, not NCHW_VECT_C"
    except (TypeError, ValueError, LookupError, OverflowError):
        pass  # TensorFlow has its own words for arguments of the wrong type.
    return None
