"""Which releases of PyTorch can be served, and its private Python API other than the compiler's."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch

from .._base.adapters import release_of
from .._base.errors import UnsupportedError

Function = TypeVar("Function", bound=Callable[..., Any])

_OLDEST = (2, 10)
_NEEDED = (
    "library.Library._destroy",
    "_C._after_autograd_keyset",
    "_C._AutoDispatchBelowAutograd",
    "_C.DisableTorchFunction",
    "_C._dispatch_key_parse",
    "_C._get_schema",
    "_C._is_fwd_grad_enabled",
    "_C._dynamo.eval_frame.set_code_exec_strategy",
    "_C._dynamo.eval_frame._FrameAction",
    "_C._dynamo.eval_frame._FrameExecStrategy",
    "_C._dynamo.guards._empty_strided_cpu",
    "_functorch.utils.enable_single_level_autograd_function",
    "_ops.get_cached_ops",
    "_TorchCompileInductorWrapper",
    "_unpack_dual",
    "autograd.forward_ad._set_fwd_grad_enabled",
    "autograd.function._SingleLevelFunction",
)


def obstacle() -> str | None:
    """Why this PyTorch cannot be served, if it cannot."""
    if release_of(torch.__version__) < _OLDEST:
        return f"poolkit.torch needs PyTorch 2.10 or later, but this is {torch.__version__}"
    for name in _NEEDED:
        try:
            operator.attrgetter(name)(torch)
        except AttributeError:
            return f"poolkit.torch cannot serve PyTorch {torch.__version__}: it lacks torch.{name}"
    return None


def check_version() -> None:
    if reason := obstacle():
        raise UnsupportedError(reason)


def untraced(kernel: Function) -> Function:
    """Keeps Dynamo from compiling a kernel that runs between two graphs.

    `torch.compiler.disable` would import the compiler, which takes seconds, and slow each call.
    """
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    return kernel


def extension_path() -> str:
    """The library through which PyTorch's C ABI can be found."""
    return str(torch._C.__file__)


def withdraw(library: Any) -> None:
    """Removes a library's kernels now, rather than when it is collected."""
    library._destroy()


def signature_of(name: str) -> str:
    """The types of an op such as "aten::pixel_shuffle", as in "Tensor, int -> Tensor"."""
    schema = torch._C._get_schema(name, "")
    sides = (
        ", ".join(str(each.type) for each in side) for side in (schema.arguments, schema.returns)
    )
    return " -> ".join(sides)


def key_number(name: str) -> int:
    """The value of a dispatch key in C++."""
    return int(torch._C._dispatch_key_parse(name).value)


def key_bits(*names: str) -> int:
    """The bits of a set of dispatch keys in C++."""
    sets = (torch.DispatchKeySet(torch._C._dispatch_key_parse(name)) for name in names)
    return int(functools.reduce(operator.or_, sets).raw_repr())


@functools.cache
def _next_key(keys: int) -> str:
    below = torch.DispatchKeySet.from_raw_repr(keys) & torch._C._after_autograd_keyset
    return str(below.remove(torch.DispatchKey.BackendSelect).highestPriorityTypeId().name)


def key_below_autograd(keyset: Any) -> str:
    """The name of the dispatch key that does a call's work next, such as "CPU" or "Python"."""
    return _next_key(keyset.raw_repr())


def is_differentiated(tensor: Any) -> bool:
    """Whether autograd, in reverse or forward mode, would record an op on the tensor."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    # There is only one level. Naming it also finds tangents that a compiled graph has made.
    return torch._unpack_dual(tensor, 0)[1] is not None


def forget_python_dispatch() -> None:
    """For when kernels have come or gone.

    The Python dispatcher, which tracing uses, remembers at which key it found an op's kernel. Once
    that kernel is withdrawn it would reach autograd's fallback, and lose the gradient.
    """
    for op in list(torch._ops.get_cached_ops()):
        op._dispatch_cache.clear()


def without_torch_function() -> Any:
    """A context that hides what a kernel does from `__torch_function__` subclasses and modes."""
    return torch._C.DisableTorchFunction()


def empty_on_cpu(shape: Sequence[int], strides: tuple[int, ...], dtype: Any) -> Any:
    """As stock kernels allocate: past the dispatcher, and not filled in deterministic mode."""
    return torch._C._dynamo.guards._empty_strided_cpu(tuple(shape), strides, dtype)


def below_autograd(op: Any, keyset: Any, arguments: tuple[Any, ...]) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return op.redispatch(keyset & torch._C._after_autograd_keyset, *arguments)


def autograd_modes() -> tuple[bool, bool]:
    """Whether reverse and forward mode are on."""
    return torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()


@contextlib.contextmanager
def in_autograd_modes(modes: tuple[bool, bool]) -> Iterator[None]:
    reverse, forward = modes
    with torch.set_grad_enabled(reverse), torch.autograd.forward_ad._set_fwd_grad_enabled(forward):
        yield


def recorder(name: str, **methods: Callable[..., Any]) -> Callable[..., Any]:
    """The `apply` of an autograd function with these methods, for use inside the dispatcher.

    There `torch.func` has already peeled off one transform, as it does for PyTorch's own ops. A
    `torch.autograd.Function` would start again from the outermost.
    """
    members = {key: staticmethod(method) for key, method in methods.items()}
    function: Any = type(name, (torch.autograd.function._SingleLevelFunction,), members)

    def apply(*arguments: Any) -> Any:
        with torch._functorch.utils.enable_single_level_autograd_function():
            return function.apply(*arguments)

    return apply


def primal_of(tensor: Any) -> Any:
    """The tensor without any tangent."""
    return torch._unpack_dual(tensor, 0)[0] if tensor.dtype.is_floating_point else tensor
