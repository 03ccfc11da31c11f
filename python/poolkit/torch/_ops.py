"""Registers the custom ops, unless this release of PyTorch cannot be served."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .._base.errors import UnsupportedError
from . import _internals
from ._batching import batching_rule
from ._derivatives import autograd_kernel
from ._native import Call, Operand, split
from ._results import outputs_of, plan_for
from ._schemas import CUSTOM_OPS, Arguments, CustomOp


def _by_name(custom: CustomOp, operands: tuple[Any, ...], others: tuple[Any, ...]) -> Arguments:
    values = (*(Operand(*fields) for fields in operands), *others)
    return dict(zip(custom.argument_names, values, strict=True))


def _device_kernel(custom: CustomOp) -> Callable[..., Any]:
    # Such a plan takes x, but reads only its shape.
    lacks_x = "input_shape" in custom.option_names and not custom.row.takes_input_shape

    @functools.lru_cache(maxsize=2048)
    def prepare(operands: tuple[Any, ...], others: tuple[Any, ...]) -> Call:
        arguments = _by_name(custom, operands, others)
        planned = plan_for(custom, arguments)
        outputs = outputs_of(custom, arguments, planned)
        inputs = [arguments[name] for name in custom.tensors]
        check = arguments.get("check", False)
        return Call(planned, [*outputs, *inputs] if lacks_x else inputs, outputs, check)

    def kernel(*values: Any) -> Any:
        tensors, operands, others = split(values)
        try:
            results = prepare(operands, others)([None, *tensors] if lacks_x else tensors)
        except MemoryError as error:
            if tensors[0].is_cuda:
                raise torch.OutOfMemoryError(str(error)) from None
            raise
        return results[0] if len(results) == 1 else tuple(results)

    return _internals.untraced(kernel)


def _fake_kernel(custom: CustomOp) -> Callable[..., Any]:
    def kernel(*values: Any) -> Any:
        arguments = _by_name(custom, *split(values)[1:])
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype, device in outputs_of(
                custom, arguments, plan_for(custom, arguments)
            )
        ]
        return results[0] if len(results) == 1 else tuple(results)

    return kernel


def _register() -> Any:
    library = torch.library.Library("poolkit", "DEF")
    for custom in CUSTOM_OPS.values():
        library.define(custom.schema, tags=[torch.Tag.pt2_compliant_tag])
        kernel = _device_kernel(custom)
        library.impl(custom.name, kernel, "CPU")
        library.impl(custom.name, kernel, "CUDA")
        library.impl(custom.name, autograd_kernel(custom), "Autograd", with_keyset=True)
        torch.library.register_fake(custom.overload, _fake_kernel(custom), lib=library)
        torch.library.register_vmap(custom.overload, batching_rule(custom), lib=library)
    return library


_OBSTACLE = _internals.obstacle()
# The ops last as long as this does.
_LIBRARY = None if _OBSTACLE else _register()


def op_named(name: str) -> Any:
    if _OBSTACLE:
        raise UnsupportedError(_OBSTACLE)
    return getattr(torch.ops.poolkit, name).default
