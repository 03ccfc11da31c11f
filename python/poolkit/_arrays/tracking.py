"""Refuses the tensors that a framework differentiates or traces. None is ever imported here.

An array function works behind the framework's back, which would take its result for a constant.
"""

import sys
from typing import Any

from .._base.dlpack import is_from
from .._base.errors import refusal

_TORCH_ADVICE = "differentiable ops belong to the PyTorch adapter, poolkit.torch"
_TENSORFLOW_ADVICE = "TensorFlow's own op with poolkit.tensorflow"


def check_untracked(op: str, name: str, tensor: Any) -> None:
    message = None
    if getattr(tensor, "requires_grad", False) is True:
        message = (
            f"requires grad, which the array functions do not track. Detach it; {_TORCH_ADVICE}"
        )
    elif is_from(tensor, "torch", "Tensor"):
        message = _torch_message(tensor)
    elif is_from(tensor, "jax.core", "Tracer"):
        message = "is traced by JAX, which cannot follow the array functions. Use poolkit.jax"
    elif is_from(tensor, "tensorflow", "Tensor"):
        message = _tensorflow_message(tensor)
    if message:
        raise refusal(op, name, message)


def _torch_message(tensor: Any) -> str | None:
    torch = sys.modules["torch"]
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        return (
            "has a forward-mode tangent, which the array functions do not track. "
            f"Detach it; {_TORCH_ADVICE}"
        )
    if _is_traced(torch):
        return "is being traced, and the trace would keep this one result. Use poolkit.torch"
    return None


def _is_traced(torch: Any) -> bool:
    if torch.jit.is_tracing():
        # A trace calls a user's autograd.Function again, whose forward runs without forward mode.
        return bool(torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())
    proxies: Any = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return hasattr(proxies, "get_proxy_mode") and proxies.get_proxy_mode() is not None


def _tensorflow_message(tensor: Any) -> str | None:
    if not hasattr(tensor, "numpy"):
        return f"is symbolic, and has no values to offer through DLPack. Use {_TENSORFLOW_ADVICE}"
    # TensorFlow has no public way to ask. This is how its own functions decide.
    gradients = sys.modules.get("tensorflow.python.ops.gradients_util")
    if gradients is not None and gradients.PossibleTapeGradientTypes([tensor]):
        return (
            "is watched by a GradientTape or a ForwardAccumulator, which the array functions do "
            f"not record on. Use tf.stop_gradient, or {_TENSORFLOW_ADVICE}"
        )
    return None
