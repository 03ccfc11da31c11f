"""Reverse and forward mode for the custom ops, of any order.

Around a given input each op is a linear map, and its gradient op is the transpose. Both are made
of custom ops again, so they can be differentiated in turn.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from .. import _core
from .._base.errors import UnsupportedError
from . import _internals
from ._results import input_shape_of, spatial_axes
from ._schemas import CUSTOM_OPS, Arguments, CustomOp, apply

Map = Callable[[Arguments, Any], Any]


class Derivative(NamedTuple):
    """The derivative of an op's result with respect to one of its tensors."""

    jvp: Map
    """From the tensor's tangent to the result's."""
    vjp: Map
    """From the result's gradient to the tensor's."""


def _by(name: str, argument: str, **changes: Any) -> Map:
    return lambda arguments, tensor: apply(name, arguments, **changes, **{argument: tensor})


def _lacking(message: str) -> Map:
    def refuse(arguments: Arguments, tensor: Any) -> Any:
        raise UnsupportedError(message)

    return refuse


def _at_minima(arguments: Arguments, tangent: Any) -> Any:
    return apply("max_pool_grad_grad", arguments, x=-arguments["x"], ddx=tangent)


def _at_bin_maxima(arguments: Arguments, tangent: Any) -> Any:
    _, indices = apply("adaptive_max_pool_with_indices", {"output_size": [1]} | arguments)
    if tangent.numel() == 0:
        return tangent.new_zeros(indices.shape)
    spatial = spatial_axes(arguments["layout"])
    last = list(range(-len(spatial), 0))
    planes, indices = tangent.movedim(spatial, last), indices.movedim(spatial, last)
    found = planes.flatten(last[0]).gather(-1, indices.flatten(last[0]))
    return found.reshape(indices.shape).movedim(last, spatial)


def _by_mode(average: Map, maximum: Map) -> Map:
    return lambda arguments, tensor: (average if _averages(arguments) else maximum)(
        arguments, tensor
    )


def _averages(arguments: Arguments) -> bool:
    return bool(arguments["mode"].lower() == "avg")


def _box_derivatives() -> Iterator[tuple[str, dict[str, Derivative]]]:
    align, avg_backward = _by("roi_align", "x"), _by("roi_align_avg_grad", "dy")
    max_backward = _by("roi_align_max_grad", "dy")
    max_jvp = _lacking("roi_align: the max modes have only a first derivative, in reverse mode")
    yield (
        "roi_align",
        {"x": Derivative(_by_mode(align, max_jvp), _by_mode(avg_backward, max_backward))},
    )
    yield "roi_align_avg_grad", {"dy": Derivative(avg_backward, align)}
    yield "roi_align_max_grad", {"dy": Derivative(max_backward, max_jvp)}

    crop = _by("crop_and_resize", "x", extrapolation_value=0.0)
    crop_backward = _by("crop_and_resize_grad_image", "dy")
    refuse = _lacking("crop_and_resize: boxes have only a first derivative, in reverse mode")
    by_boxes = Derivative(refuse, _by("crop_and_resize_grad_boxes", "dy"))
    neither = Derivative(refuse, refuse)
    yield "crop_and_resize", {"x": Derivative(crop, crop_backward), "boxes": by_boxes}
    yield "crop_and_resize_grad_image", {"dy": Derivative(crop_backward, crop), "boxes": neither}
    yield "crop_and_resize_grad_boxes", dict.fromkeys(("x", "dy", "boxes"), neither)


_BOX_DERIVATIVES = dict(_box_derivatives())


def _jvp_of(forward: _core.OpRow) -> Map:
    if forward.reduction not in ("max", "min"):
        return _by(forward.name, "x")  # The op is linear.
    if "window" not in forward.options:
        return _at_bin_maxima
    return _at_minima if forward.reduction == "min" else _by("max_pool_grad_grad", "ddx")


def _derivatives_of(custom: CustomOp) -> dict[str, Derivative]:
    """By the names of its tensors. One that is left out has a derivative of 0."""
    if custom.row.family == "boxes":
        return _BOX_DERIVATIVES[custom.name]
    forward = _core.ops[custom.row.forward or custom.op]
    assert forward.gradient is not None
    gradient = CUSTOM_OPS[forward.gradient]
    maps = _jvp_of(forward), _by(gradient.name, gradient.tensors[-1])
    return {custom.tensors[-1]: Derivative(*(reversed(maps) if custom is gradient else maps))}


def _needed_tensors(custom: CustomOp, arguments: Arguments) -> list[str]:
    """The tensors that the derivatives read. The rest may be freed, or changed in place."""
    if custom.op.startswith("roi_align"):
        needs_x = not _averages(arguments)
    elif custom.op.startswith("crop"):
        needs_x = arguments["boxes"].requires_grad
    else:
        needs_x = custom.row.reduction in ("max", "min")
    wanted = ("boxes", "box_indices", "x") if needs_x else ("boxes", "box_indices")
    return [name for name in custom.tensors if name in wanted]


class _Context(NamedTuple):
    keyset: Any
    modes: tuple[bool, bool]


def _recorder(custom: CustomOp) -> Callable[..., Any]:
    derivatives = _derivatives_of(custom)
    names = custom.argument_names

    def forward(ctx: Any, context: _Context, *values: Any) -> Any:
        # Autograd has turned itself off, but the next transform of torch.func may need it.
        with _internals.in_autograd_modes(context.modes):
            results = _internals.below_autograd(custom.overload, context.keyset, values)
        arguments = dict(zip(names, values, strict=True))
        ctx.options = {name: arguments[name] for name in custom.option_names}
        # The boxes need no second check, and on a GPU it would wait for the stream.
        ctx.options |= {"input_shape": input_shape_of(arguments), "check": False}
        ctx.saved_names = _needed_tensors(custom, arguments)
        saved = [arguments[name] for name in ctx.saved_names]
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.set_materialize_grads(False)
        result = results[0] if custom.returns_indices else results
        ctx.modes, ctx.result = context.modes, (result.shape, result.dtype)
        if custom.returns_indices:
            ctx.mark_non_differentiable(results[1])
        return results

    def backward(ctx: Any, gradient: Any, *_: Any) -> tuple[Any, ...]:
        arguments = ctx.options | dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        gradients = {}
        for name, is_needed in zip(custom.tensors, ctx.needs_input_grad[1:], strict=False):
            if is_needed and gradient is not None and name in derivatives:
                gradients[name] = derivatives[name].vjp(arguments, gradient)
            elif is_needed and name == "x" and name in arguments:
                # As for PyTorch's own pools, so that x does not count as unused.
                gradients[name] = torch.zeros_like(arguments[name])
        return (None, *map(gradients.get, names))

    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        given = {name: t for name, t in zip(names, tangents, strict=True) if t is not None}
        with _internals.in_autograd_modes(ctx.modes):
            primals = map(_internals.primal_of, ctx.saved_tensors)
            arguments = ctx.options | dict(zip(ctx.saved_names, primals, strict=True))
            terms = [derivatives[n].jvp(arguments, given[n]) for n in derivatives if n in given]
        shape, dtype = ctx.result
        # Of two derivatives that are not 0, one refuses, so there is nothing to add up.
        tangent = terms[0] if terms else next(iter(given.values())).new_zeros(shape, dtype=dtype)
        return (tangent, None) if custom.returns_indices else tangent

    title = "Poolkit" + custom.name.title().replace("_", "")
    untraced = _internals.untraced
    return _internals.recorder(title, forward=forward, backward=untraced(backward), jvp=jvp)


def autograd_kernel(custom: CustomOp) -> Callable[..., Any]:
    record, overload, count = _recorder(custom), custom.overload, len(custom.tensors)

    def kernel(keyset: Any, *values: Any) -> Any:
        is_plain = _internals.key_below_autograd(keyset) in ("CPU", "CUDA")
        if is_plain and not any(map(_internals.is_differentiated, values[:count])):
            return _internals.below_autograd(overload, keyset, values)
        return record(_Context(keyset, _internals.autograd_modes()), *values)

    return _internals.untraced(kernel)
