"""What tensors of the host and of CUDA share: DLPack's codes, and asking a library for a tensor."""

import sys
from typing import Any

from numpy.typing import NDArray

from . import dtypes
from .errors import UnsupportedError, refusal

CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
"""The DLPack type code of each of NumPy's kinds."""
BFLOAT_CODE = 4
_OPAQUE_CODE = 3

_NAMES = {(CODES[dtype.kind], dtype.itemsize): name for dtype, name in dtypes.NAMES.items()}
_NAMES[BFLOAT_CODE, 2] = "bfloat16"
_ELEMENTS = {name: element for element, name in _NAMES.items()}

Element = tuple[int, int]
"""A type code, and a size in bytes."""


def name_of(element: Element) -> str:
    return _NAMES.get(element) or f"bytes{element[1]}"


def element_of(name: str) -> Element:
    return _ELEMENTS.get(name) or (_OPAQUE_CODE, dtypes.numpy_dtype(name).itemsize)


def is_from(value: object, module: str, class_name: str) -> bool:
    """`isinstance`, without importing the module."""
    kind = getattr(sys.modules.get(module), class_name, None)
    return kind is not None and isinstance(value, kind)


INT32_END = 2**31


def check_fits_32_bits(op: str, integers: NDArray[Any]) -> None:
    """For a result of 64-bit integers, which JAX cuts to 32 bits unless told otherwise."""
    if integers.dtype.kind == "u":
        if integers.max(initial=0) >= 2 * INT32_END:
            raise refusal(op, "values", "need uint64, which is switched off", UnsupportedError)
    elif integers.min(initial=0) < -INT32_END or integers.max(initial=0) >= INT32_END:
        raise refusal(op, "indices", "need int64, which is switched off", UnsupportedError)


def capsule_of(tensor: Any, **options: int) -> object:
    try:
        # Only this form says what is read-only.
        return tensor.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        return tensor.__dlpack__(**options)
