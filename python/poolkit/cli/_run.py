"""`poolkit run`: an op from files to files."""

import contextlib
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import poolkit

from .. import _core
from .._base.dtypes import name_of
from .._base.operand import POSITIONS
from .._base.types import Options, Shape
from . import (
    _alpha,
    _arrays,
    _atomic,
    _files,
    _filter,
    _layouts,
    _outputs,
    _results,
    _rows,
    _transfer,
)
from ._failure import CommandError


def _check_files(row: _core.OpRow, files: list[Path], output: Path, indices: Path | None) -> None:
    op, names = row.name, _rows.array_names(row)
    if len(files) != len(names):
        raise CommandError(
            f"{op} takes one input file for each of ({', '.join(names)}), "
            f"but {len(files)} were given"
        )
    if output.suffix.lower() not in _outputs.FORMATS:
        raise CommandError(f"the output must end in {', '.join(_outputs.FORMATS)} but is {output}")
    if _rows.gives_coordinates(row) and output.suffix.lower() != ".npy":
        raise CommandError(f"the result of {op} is not a picture; write a .npy file")
    if indices is None or _rows.may_read_indices(row):
        return
    if not _rows.writes_indices(row):
        ops = [
            other.name
            for other in _core.ops.values()
            if _rows.writes_indices(other) or _rows.may_read_indices(other)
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
    return file._replace(array=_layouts.from_picture(file.array, layout))


def _fitted(name: str, file: _files.Input, dtype: str | None) -> NDArray[Any]:
    """A file's array as the input of that name. Data is converted to `dtype`, if there is one."""
    if name in POSITIONS:
        return _arrays.as_positions(name, file.array)
    if file.is_picture and dtype == "bool":
        return file.array.astype(bool)
    return file.array if dtype is None else _arrays.converted(file.array, dtype)


def _saved_indices(path: Path) -> NDArray[Any]:
    """A gradient's indices. Those of uint8 are compact, and would mean something else as int64."""
    array = _files.read(path).array
    return array if array.dtype == np.uint8 else _arrays.as_positions("indices", array)


def _dtype_for_pictures(row: _core.OpRow, inputs: list[_files.Input]) -> str | None:
    """The op's default, unless it would round a picture or the other side of a comparison."""
    op = row.name
    if row.moves_bits:
        return None
    if row.bool_only:
        return "bool"
    data = [
        file
        for name, file in zip(_rows.array_names(row), inputs, strict=True)
        if name not in POSITIONS
    ]
    dtypes = [file.array.dtype for file in data if file.is_picture]
    if any(dtype.kind in "iu" and dtype.itemsize == 8 for dtype in dtypes):
        return name_of(op, np.result_type(*dtypes))
    if row.family == "compare":
        dtypes += [file.array.dtype for file in data if _arrays.needs_float64(file.array)]
    return name_of(op, np.result_type(np.float32, *dtypes))


def _check_window_fits(plan: poolkit.Plan, layout: str | None) -> None:
    """The library allows an empty result, but from an input that is not, it is a mistake."""
    if any(0 in shape for _, _, shape in plan.inputs) or 0 not in plan.output_shape:
        return
    axis = plan.output_shape.index(0)
    raise CommandError(
        f"the window does not fit: along {layout[axis] if layout else f'axis {axis}'} it is wider "
        f"than the input's {plan.input_shape[axis]} and its padding, so the result would be empty; "
        "choose a smaller window or padding=same"
    )


def run(
    problem: str,
    files: list[Path],
    output: Path,
    indices: Path | None,
    footprint: str | None,
    cuda: int | None,
) -> None:
    """The problem's shapes and dtype default to the files', and its layout to a picture's.

    `cuda` is the number of the device to run on, or None for the CPU.
    """
    op, shape, dtype, other_shape, options = _core.parse(problem)
    row = _core.ops[op]
    _check_files(row, files, output, indices)
    if footprint is not None and "footprint" not in row.options:
        raise CommandError("--footprint applies only to window_filter")
    if row.family == "filter":
        if cuda is not None:
            raise CommandError(f"{op} runs only on the CPU")
        _filter.run(problem, files[0], output, footprint)
        return
    for option in ("return_indices", "compact_indices"):
        if options.get(option) and indices is None:
            raise CommandError(f"{option} needs --indices FILE to write them to")
    if indices is not None and _rows.writes_indices(row):
        options["return_indices"] = True
    if shape is None and row.takes_input_shape:
        raise CommandError(f"{op} needs the forward input's shape, such as shape=1,3,8,8")

    inputs = [_files.read(path) for path in files]
    other = row.other_input
    has_stated_dtype = dtype is not None
    if ranks := [file.array.ndim for file in inputs if file.is_picture]:
        dtype = dtype or _dtype_for_pictures(row, inputs)
        if "layout" in options:
            usual = "NHWC" if other == "boxes" else _layouts.of_rank(max(ranks))
            options["layout"] = options["layout"] or usual
            inputs = [_in_layout(file, options["layout"]) for file in inputs]
    if other and other_shape is None:
        other_shape = inputs[_rows.array_names(row).index(other)].array.shape

    plan = _plan(
        op,
        inputs[0].array.shape if shape is None else shape,
        dtype or name_of(op, inputs[0].array.dtype),
        {"other_shape": other_shape, **options},
    )
    if "window" in options:
        _check_window_fits(plan, options.get("layout"))
    x, *others = [
        _fitted(name, file, expected if dtype else None)
        for file, (name, expected, _) in zip(inputs, plan.inputs, strict=True)
    ]
    reads = _rows.may_read_indices(row)
    saved = _saved_indices(indices) if indices and reads else None

    def execute(plan: poolkit.Plan, first: NDArray[Any]) -> Any:
        return _transfer.run_on(cuda, plan, [first, *others], saved)

    source, channels = inputs[0], _results.kept_channels(plan, options, inputs)
    if channels is None or channels.alpha is None:
        result = execute(plan, x)
    else:
        axis = options["layout"].upper().index("C") if "layout" in options else x.ndim - 1
        result = _alpha.run_with_alpha(execute, plan, x, axis, channels.alpha)

    writers: dict[Path, _atomic.Writer] = {}
    if indices is not None and not reads:
        result, argmax = result
        writers[indices] = partial(np.save, arr=argmax)
    is_integer_picture = source.is_picture and source.array.dtype.kind in "iu"
    writers[output] = _outputs.writer(
        output,
        _outputs.Result(
            result,
            _results.layout_of(result, op, options, source),
            source,
            channels,
            has_source_scale=is_integer_picture and _rows.keeps_values(row),
            has_stated_dtype=has_stated_dtype,
        ),
    )
    _atomic.write_all(writers)
