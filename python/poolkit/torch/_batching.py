"""`torch.vmap` for the custom ops."""

from collections.abc import Callable
from typing import Any

import torch

from ._schemas import Arguments, CustomOp, apply


def _samples_are_independent(arguments: Arguments) -> bool:
    """Whether more samples along N give just more results along N."""
    layout = arguments["layout"].upper()
    lengths = [len(arguments.get(name, ())) for name in ("window", "strides", "dilation")]
    lengths.append(len(arguments.get("margins", ())) // 2)
    return "N" in layout and "boxes" not in arguments and len(layout) not in lengths


def _as_one_batch(custom: CustomOp, arguments: Arguments, size: int) -> list[Any]:
    axis = arguments["layout"].upper().index("N")
    samples = arguments[custom.tensors[0]].shape[axis + 1]
    merged = {
        name: arguments[name].movedim(0, axis).flatten(axis, axis + 1) for name in custom.tensors
    }
    if "input_shape" in arguments:
        shape = arguments["input_shape"]
        merged["input_shape"] = [*shape[:axis], size * shape[axis], *shape[axis + 1 :]]
    results = apply(custom.name, arguments, **merged)
    results = results if custom.returns_indices else [results]
    return [result.unflatten(axis, (size, samples)).movedim(axis, 0) for result in results]


def _one_by_one(custom: CustomOp, arguments: Arguments, size: int) -> list[Any]:
    tensors = {name: arguments[name] for name in custom.tensors}
    if size == 0:
        # One call on zeros gives the results' shape.
        tensors = {name: t.new_zeros((1, *t.shape[1:])) for name, t in tensors.items()}
    runs = [
        apply(custom.name, arguments, **{name: t[index] for name, t in tensors.items()})
        for index in range(max(size, 1))
    ]
    columns = zip(*runs, strict=True) if custom.returns_indices else [runs]
    return [torch.stack(list(column))[:size] for column in columns]


def batching_rule(custom: CustomOp) -> Callable[..., Any]:
    def rule(info: Any, axes: tuple[Any, ...], *values: Any) -> tuple[Any, Any]:
        arguments, size = dict(zip(custom.argument_names, values, strict=True)), info.batch_size
        for name, axis in zip(custom.tensors, axes, strict=False):
            tensor = arguments[name]
            is_shared = axis is None
            arguments[name] = (
                tensor.expand(size, *tensor.shape) if is_shared else tensor.movedim(axis, 0)
            )
        # A wrong rank is reported for one sample.
        ranks_fit = all(arguments[n].dim() == len(arguments["layout"]) + 1 for n in custom.tensors)
        merges = ranks_fit and _samples_are_independent(arguments)
        results = (_as_one_batch if merges else _one_by_one)(custom, arguments, size)
        return (tuple(results), (0, 0)) if custom.returns_indices else (results[0], 0)

    return rule
