"""The ops that compiled code calls in the place of Inductor's loops.

They enter a graph after autograd has traced it, so they need no derivatives, and a call costs less
than one of `torch.ops.poolkit`. Each takes:

    source   x, or dy for a gradient
    kept     For a gradient, x if it is to be saved. It is not read.
    indices  Those of a maximum, for its gradient
    problem  poolkit's op and its options, from `describe`
    extents  What `source` does not tell: the shape of dx, or the size of an adaptive pool
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch

from ..._base.types import Options
from ..._plan import plan
from .._formats import dense_strides, innermost_channels
from .._internals import untraced
from .._native import Call, Operand


def describe(op: str, options: Options) -> str:
    return json.dumps([op, options])


def _operand(tensor: Any) -> Operand:
    return Operand(tensor.shape, tensor.stride(), tensor.dtype, tensor.device)


def _outputs(inputs: Sequence[Operand], shape: Sequence[Any], options: Options) -> list[Operand]:
    """In the memory format of the last input: indices have that of the forward op."""
    innermost = innermost_channels(inputs[-1].shape, inputs[-1].strides, options["layout"])
    result = inputs[0]._replace(shape=tuple(shape), strides=dense_strides(shape, innermost))
    if not options.get("return_indices"):
        return [result]
    index_dtype = torch.uint8 if options.get("compact_indices") else torch.int64
    return [result, result._replace(dtype=index_dtype)]


@functools.lru_cache(maxsize=1024)
def _prepare(problem: str, extents: tuple[int, ...], *inputs: Operand) -> Call:
    (op, options), source = json.loads(problem), inputs[0]
    is_gradient = op.endswith("_grad")
    if op.startswith("adaptive"):
        rank = len(options["layout"].lstrip("NC"))
        options["output_size"] = source.shape[-rank:] if is_gradient else extents
    planned = plan(op, extents if is_gradient else source.shape, source.dtype, **options)
    outputs = _outputs(inputs, planned.output_shape, options)
    # With indices the plan still takes x, but reads only its shape.
    return Call(planned, [*outputs, *inputs] if inputs[1:] else inputs, outputs, check=False)


def _kernel(source: Any, kept: Any, indices: Any, problem: str, extents: list[int]) -> Any:
    if indices is not None:
        call = _prepare(problem, tuple(extents), _operand(source), _operand(indices))
        return call([None, source, indices])[0]
    results = _prepare(problem, tuple(extents), _operand(source))([source])
    return results[0] if len(results) == 1 else tuple(results)


def _result_shape(source: Any, op: str, options: Options, extents: list[Any]) -> Sequence[Any]:
    """From ATen, so that symbolic extents stay the expressions that the rest of the graph has."""
    if op.endswith("_grad"):
        return extents
    if op.startswith("adaptive"):
        return (*source.shape[: -len(extents)], *extents)
    if "block" in options:
        shuffle = torch.pixel_shuffle if op == "depth_to_space" else torch.pixel_unshuffle
        return tuple(shuffle(source, options["block"]).shape)
    window = [options[name] for name in ("window", "strides", "padding")]
    pool = getattr(torch.ops.aten, f"max_pool{len(window[0])}d_with_indices")
    return tuple(pool(source, *window, options.get("dilation", 1), options["ceil_mode"])[0].shape)


def _fake_kernel(source: Any, kept: Any, indices: Any, problem: str, extents: list[Any]) -> Any:
    op, options = json.loads(problem)
    inputs = [_operand(tensor) for tensor in (source, indices) if tensor is not None]
    outputs = _outputs(inputs, _result_shape(source, op, options, extents), options)
    results = [source.new_empty_strided(*output[:2], dtype=output.dtype) for output in outputs]
    return results[0] if len(results) == 1 else tuple(results)


# The ops last as long as this does.
_LIBRARY = torch.library.Library("poolkit_compiled", "DEF")


def _define(name: str, results: str) -> Any:
    arguments = "Tensor source, Tensor? kept, Tensor? indices, str problem, SymInt[] extents"
    # Inductor then passes each tensor with the strides that suit its producer.
    _LIBRARY.define(f"{name}({arguments}) -> {results}", tags=[torch.Tag.flexible_layout])
    _LIBRARY.impl(name, untraced(_kernel), "CPU")
    torch.library.register_fake(f"poolkit_compiled::{name}", _fake_kernel, lib=_LIBRARY)
    return getattr(torch.ops.poolkit_compiled, name).default


RUN = _define("run", "Tensor")
RUN_WITH_INDICES = _define("run_with_indices", "(Tensor, Tensor)")
