"""Checks the version of JAX, and registers the adapter's handlers with XLA."""

import functools

import jax

from .._base.adapters import load_adapter, release_of
from .._base.errors import UnsupportedError, summary_of
from .._base.runtime import why_no_cuda
from .._base.xla import TARGET

OLDEST_RELEASE = (0, 10)


def unserved(reason: str) -> UnsupportedError:
    """The error for a release of JAX that the adapter cannot work with."""
    return UnsupportedError(f"poolkit cannot serve JAX {jax.__version__}: {reason}")


def prepare() -> None:
    """Comes before all else. It starts no back end, so JAX can still be configured afterwards."""
    if release_of(jax.__version__) < OLDEST_RELEASE:
        raise unserved(f"it needs {'.'.join(map(str, OLDEST_RELEASE))} or later")
    _register()


@functools.cache
def _register() -> None:
    library = load_adapter("xla")
    try:
        # XLA judges the CPU's handler at once. JAX keeps CUDA's until it loads that plug-in.
        for platform, handler in (
            ("cpu", library.poolkit_xla_cpu),
            ("CUDA", library.poolkit_xla_cuda),
        ):
            jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handler), platform=platform)
        jax.ffi.register_ffi_target_as_batch_partitionable(TARGET)
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise unserved(f"XLA refused its handlers ({summary_of(error)})") from error


@functools.cache
def why_not_cuda() -> str:
    """Empty if poolkit can run on every CUDA device, as a lowered program may be put on any."""
    return "; ".join(why_no_cuda())
