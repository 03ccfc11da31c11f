"""`poolkit run`: an op from files to files."""

import contextlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core, _dtypes
from .._arrays import MOVES_BITS
from .._lists import POSITIONS
from .._types import Options, Shape
from . import _arrays, _files, _png_output, _signatures, _transfer
from ._failure import CommandError


def _check_files(op: str, files: list[Path], output: Path, indices: Path | None) -> None:
    names = _signatures.array_names(op)
    if len(files) != len(names):
        raise CommandError(
            f"{op} takes one input file for each of ({', '.join(names)}), "
            f"but {len(files)} were given"
        )
    if output.suffix.lower() not in (".npy", ".png"):
        raise CommandError(f"the output must be a .npy or .png file but is {output}")
    if indices is None or _signatures.may_read_indices(op):
        return
    if not _signatures.writes_indices(op):
        ops = [
            other
            for other in _core.op_names()
            if _signatures.writes_indices(other) or _signatures.may_read_indices(other)
        ]
        raise CommandError(f"--indices applies only to {', '.join(ops)}")
    if indices.suffix.lower() != ".npy" or os.path.realpath(indices) == os.path.realpath(output):
        raise CommandError(f"--indices must be a .npy file other than the output but is {indices}")


def _plan(op: str, shape: Shape, dtype: str, options: Options) -> poolkit.Plan:
    """Says how to mend integers that the op would take as floats."""
    try:
        return poolkit.plan(op, shape, dtype, **options)
    except poolkit.UnsupportedError as error:
        if dtype != "bool" and "int" not in dtype:
            raise
        with contextlib.suppress(poolkit.UnsupportedError):
            poolkit.plan(op, shape, "float32", **options)
            raise CommandError(
                f"{error}; say dtype=float32 in the problem to convert it"
            ) from error
        raise


def _in_layout(file: _files.Input, layout: str) -> _files.Input:
    if not file.is_picture:
        return file
    return file._replace(array=_arrays.from_picture(file.array, layout))


def _fitted(name: str, file: _files.Input, dtype: str | None) -> NDArray[Any]:
    """A file's array as the input of that name. Data is converted to `dtype`, if there is one."""
    if name in POSITIONS:
        return _arrays.as_positions(name, file.array)
    if file.is_picture and dtype == "bool":
        return file.array.astype(bool)
    return file.array if dtype is None else _arrays.converted(file.array, dtype)


def _png_writer(
    op: str, result: NDArray[Any], layout: str | None, source: _files.Input
) -> Callable[[BinaryIO], None]:
    if op in ("where", "crop_and_resize_grad_boxes"):
        raise CommandError(f"the result of {op} is not a picture; write a .npy file")
    pixels = _arrays.to_picture(result, layout or ("HW" if result.ndim == 2 else "HWC"))
    if pixels.dtype == bool and (source.is_picture or _core.other_input_of(op) == "b"):
        return partial(_png_output.write_png, pixels=pixels * np.uint8(255))
    if not source.is_picture and pixels.dtype.kind == "f":
        in_unit_range = pixels.min() >= 0 and pixels.max() <= 1
        if in_unit_range and (pixels % 1).any():
            raise CommandError(
                "the result lies between 0 and 1, which a PNG would round to black; "
                "scale the input to 255 or write a .npy file"
            )
    return partial(
        _png_output.write_png, pixels=_png_output.quantize(pixels, source.array.dtype == np.uint16)
    )


def run(
    problem: str, files: list[Path], output: Path, indices: Path | None, cuda: int | None
) -> None:
    """The problem's shapes and dtype default to the files', and its layout to a picture's.

    `cuda` is the number of the device to run on, or None for the CPU.
    """
    op, shape, dtype, other_shape, options = _core.parse(problem)
    _check_files(op, files, output, indices)
    if options.get("return_indices") and indices is None:
        raise CommandError("return_indices needs --indices FILE to write them to")
    if indices is not None and _signatures.writes_indices(op):
        options["return_indices"] = True
    if shape is None and _signatures.needs_shape(op):
        raise CommandError(f"{op} needs the forward input's shape, such as shape=1,3,8,8")

    inputs = [_files.read(path) for path in files]
    other = _core.other_input_of(op)
    if any(file.is_picture for file in inputs):
        dtype = dtype or (None if op in MOVES_BITS else _dtypes.default_for(op))
        if "layout" in options:
            options["layout"] = options["layout"] or ("NHWC" if other == "boxes" else "HWC")
            inputs = [_in_layout(file, options["layout"]) for file in inputs]
    if other and other_shape is None:
        other_shape = inputs[_signatures.array_names(op).index(other)].array.shape

    plan = _plan(
        op,
        inputs[0].array.shape if shape is None else shape,
        dtype or _dtypes.name_of(op, inputs[0].array.dtype),
        {"other_shape": other_shape, **options},
    )
    arrays = [
        _fitted(name, file, expected if dtype else None)
        for file, (name, expected, _) in zip(inputs, plan.inputs, strict=True)
    ]
    reads = _signatures.may_read_indices(op)
    saved = _fitted("indices", _files.read(indices), None) if indices and reads else None
    result = _transfer.run_on(cuda, plan, arrays, saved)

    writers: dict[Path, Callable[[BinaryIO], None]] = {}
    if indices is not None and not reads:
        result, winners = result
        writers[indices] = partial(np.save, arr=winners)
    if result.dtype.name == "bfloat16":
        result = result.astype(np.float32)  # The file formats have no such type.
    if output.suffix.lower() == ".png":
        writers[output] = _png_writer(op, result, options.get("layout"), inputs[0])
    else:
        writers[output] = partial(np.save, arr=result)
    _files.write_all(writers)
