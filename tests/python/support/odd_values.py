"""Every way in which test_odd_arguments.py spoils a good call. Nothing here is random."""

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import as_strided

INTEGERS = [0, -1, 1, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, -(2**63), 2**63, -(2**63) - 1, 2**64]
FLOATS = [0.5, np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324]
ELEMENTS = [*INTEGERS, np.nan, None, "text"]
ANYTHING = [
    *(*INTEGERS, 10**400, *FLOATS, 1j, True, None, object(), range(2**62), {}, b"2"),
    *("", "text", "\0", "\ud800", (), [[]], [None], [1] * 9, np.ones((2, 2)), np.uint64(2**63)),
]
DTYPES = [*"?bBhHiIqQefdFDO", np.longdouble, ml_dtypes.bfloat16, ">f4", "M8[s]", "S3", "V0", "V4"]

_WINDOWS = [(2, 2), (1, 1, 2, 2)]
_ONES = [(1, 1), (1, 1, 1, 1)]
# Good values for an argument that the good call may give as one number, or leave out.
_PER_AXIS = {
    "window": _WINDOWS,
    "strides": _WINDOWS,
    "dilation": _ONES,
    "base_dilation": _ONES,
    "window_dilation": _ONES,
    "crop_size": [(2, 2)],
    "padding": [(0, 0), ((0, 0),) * 2, ((0, 0),) * 4],
}


def _replaced(items, position, item):
    return (*items[:position], item, *items[position + 1 :])


def _with_an_odd_element(items):
    for position, item in enumerate(items):
        for odd in _with_an_odd_element(item) if isinstance(item, tuple) else ELEMENTS:
            yield _replaced(items, position, odd)


def _odd_shapes(shape):
    """Each axis empty, one off, and vast while another is empty. Then other ranks."""
    for axis, extent in enumerate(shape):
        for odd in sorted({0, extent - 1, extent + 1}):
            yield _replaced(shape, axis, odd)
        for other in range(len(shape)):
            if other != axis:
                yield _replaced(_replaced(shape, axis, 0), other, 2**56)
    yield from ((), shape[1:], (*shape, 1), (1,) * 8, (1,) * 9)


def _resized(array, shape):
    return np.resize(array, shape) if all(shape) else np.empty(shape, array.dtype)


def _with_odd_contents(array):
    if array.dtype.kind == "f":
        values, dtypes = [*INTEGERS, *FLOATS], [np.float32, np.float64]
    else:
        values, dtypes = [n for n in INTEGERS if -(2**63) <= n < 2**63], [np.int32, np.int64]
    for dtype in dtypes:
        for value in values:
            for place in [*np.ndindex(array.shape), ...]:
                odd = array.astype(dtype)
                with np.errstate(over="ignore"):
                    odd[place] = np.array(value, dtypes[-1]).astype(dtype)
                yield odd


def _odd_arrays(name, array):
    for shape in _odd_shapes(array.shape):
        yield _resized(array, shape)
    for dtype in DTYPES:
        yield np.zeros(array.shape, dtype)
    if name in ("indices", "boxes", "box_indices"):
        yield from _with_odd_contents(array)


def odd_values(name, good):
    """What to try in place of one argument."""
    yield from ANYTHING
    if isinstance(good, np.ndarray):
        yield from _odd_arrays(name, good)
    for items in _PER_AXIS.get(name, [good] if isinstance(good, tuple) else []):
        yield from _with_an_odd_element(items)


def emptied_together(arguments):
    """Changes that empty one axis of all images alike, so that their shapes may still agree."""
    images = {
        name: good.shape if isinstance(good, np.ndarray) else good
        for name, good in arguments.items()
        if name == "input_shape" or getattr(good, "ndim", 0) == 4
    }
    for pattern in _odd_shapes((-2,) * 4) if len(images) > 1 else ():
        if 0 in pattern:
            shapes = {
                name: tuple(
                    old if new < 0 else new for old, new in zip(shape, pattern, strict=True)
                )
                for name, shape in images.items()
            }
            yield {
                name: shape if name == "input_shape" else _resized(arguments[name], shape)
                for name, shape in shapes.items()
            }


def odd_outs(arguments, result):
    """Changes whose `out` is wrong, read-only, broadcast, or on top of itself or an input."""
    for out in _odd_arrays("out", result):
        yield {"out": out}
    yield {"out": np.broadcast_to(result.copy(), result.shape)}
    for step in (0, 1, result.itemsize):
        yield {"out": as_strided(result.copy(), strides=(step,) * result.ndim)}
    for name, good in arguments.items():
        for offset in (0, 1, good.itemsize) if isinstance(good, np.ndarray) else ():
            memory = np.zeros(good.nbytes + offset + result.nbytes, np.uint8)
            source = np.ndarray(good.shape, good.dtype, memory)
            source[...] = good
            yield {name: source, "out": np.ndarray(result.shape, result.dtype, memory, offset)}
