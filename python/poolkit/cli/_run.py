"""`poolkit run`: an op from files to files."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core, _dtypes
from .._plan import INPUTS, REARRANGEMENTS
from . import _arrays, _files, _png_output
from ._failure import CommandError


def _stated_dtype(problem: str) -> str | None:
    """The problem's dtype, if it names one: then the default makes no difference."""
    first, second = (_core.parse(problem, (), default, "")[2] for default in ("bool", "int8"))
    return first if first == second else None


def _check_files(op: str, files: list[Path], output: Path, indices: Path | None) -> None:
    if len(files) != len(INPUTS[op]):
        raise CommandError(
            f"{op} takes one input file for each of ({', '.join(INPUTS[op])}), "
            f"but {len(files)} were given"
        )
    if output.suffix.lower() not in (".npy", ".png"):
        raise CommandError(f"the output must be a .npy or .png file but is {output}")
    if indices is None:
        return
    if op not in ("max_pool", "max_pool_grad"):
        raise CommandError("--indices applies only to max_pool and max_pool_grad")
    if op == "max_pool" and (
        indices.suffix.lower() != ".npy" or os.path.realpath(indices) == os.path.realpath(output)
    ):
        raise CommandError(f"--indices must be a .npy file other than the output but is {indices}")


def _png_writer(
    result: NDArray[Any], layout: str, source: _files.Input
) -> Callable[[BinaryIO], None]:
    pixels = _arrays.to_picture(result, layout)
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


def run(problem: str, files: list[Path], output: Path, indices: Path | None) -> None:
    """The problem's shape and dtype default to the first file's, and its layout to a picture's."""
    op, shape, _, options = _core.parse(problem, (), "float32", "")
    _check_files(op, files, output, indices)
    if options.get("return_indices") and indices is None:
        raise CommandError("return_indices needs --indices FILE to write them to")
    if op == "max_pool" and indices is not None:
        options["return_indices"] = True
    if op == "avg_pool_grad" and not shape:
        raise CommandError("avg_pool_grad needs the forward input's shape, such as shape=1,3,8,8")

    inputs = [_files.read(path) for path in files]
    dtype = _stated_dtype(problem)
    if inputs[0].is_picture:
        options["layout"] = options["layout"] or "HWC"
        dtype = dtype or (None if op in REARRANGEMENTS else "float32")
    layout = options["layout"]
    arrays = [
        _arrays.from_picture(array, layout) if is_picture else array for array, is_picture in inputs
    ]
    if dtype is not None:
        arrays = [_arrays.converted(array, dtype) for array in arrays]

    try:
        plan = poolkit.plan(
            op, shape or arrays[0].shape, _dtypes.name_of(op, arrays[0].dtype), **options
        )
    except poolkit.UnsupportedError as error:
        if arrays[0].dtype.kind not in "biu":
            raise
        raise CommandError(f"{error}; say dtype=float32 in the problem to convert it") from error
    saved = _files.read(indices).array if op == "max_pool_grad" and indices is not None else None
    result = plan(*arrays, indices=saved)

    writers: dict[Path, Callable[[BinaryIO], None]] = {}
    if op == "max_pool" and indices is not None:
        result, winners = result
        writers[indices] = partial(np.save, arr=winners)
    if plan.dtype == "bfloat16":
        result = result.astype(np.float32)  # The file formats have no such type.
    if output.suffix.lower() == ".png":
        writers[output] = _png_writer(result, layout, inputs[0])
    else:
        writers[output] = partial(np.save, arr=result)
    _files.write_all(writers)
