"""Every replaced op in each of PyTorch's modes, enabled against stock.

A program is a use of a layer, which is wrapped in some way and runs in some context. Enabled, it
must observe all that it does in stock, errors included. These run as part of test_torch_adapter.py.
"""

import contextlib
import functools
import itertools
import weakref

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import forward_ad, grad
from torch.autograd.graph import disable_saved_tensors_hooks, saved_tensors_hooks
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import geometry
from torch_cases import assert_close, channels_last, enabled, normal
from torch_layers import LAYERS, MEANS, outcome

ALL_LAYERS = LAYERS | MEANS
HAS_TORCHSCRIPT = hasattr(torch.jit, "trace")


def leaf(x):
    return x.detach().requires_grad_()


def cubed(layer):
    return lambda x: layer(x).pow(3).sum()


def along(layer, x, t):
    """A function of two numbers, which keeps Jacobians small."""
    return lambda steps: layer(x * steps[0] + t * steps[1]).pow(3).flatten()[:3], x.new_ones(2)


# Uses take a layer, its input and a tangent.


def forward(layer, x, t):
    results = layer(x), layer(leaf(x))
    return [(y, y.requires_grad, y.is_inference(), y._is_view(), y.stride()) for y in results]


def backward_twice(layer, x, t, retain_graph=False):
    y = layer(x := leaf(x))
    y.sum().backward(retain_graph=retain_graph)
    return outcome((2 * y).sum().backward), x.grad, x.grad.stride(), type(y.grad_fn).__name__


def input_changed(layer, x, t):
    y = layer(inner := (x := leaf(x)) + 1)
    inner.mul_(-1)
    return y, outcome(y.sum().backward), x.grad, inner._version


def output_changed(layer, x, t):
    y = layer(x := leaf(x)).mul_(3)
    return y, outcome(y.sum().backward), x.grad, x._version


def input_freed(layer, x, t):
    y = layer(inner := leaf(x) + 1)
    storage = weakref.ref(inner.untyped_storage())
    del inner
    is_kept = storage() is not None
    y.sum().backward()
    return is_kept, storage() is not None


def third_backward(layer, x, t):
    (first,) = grad(cubed(layer)(x := leaf(x)), x, create_graph=True)
    (second,) = grad(first, x, t, create_graph=True)
    return first, second, grad(second, x, t)


def batched_backward(layer, x, t):
    y = layer(x := leaf(x))
    return grad(y, x, torch.stack([y, -2 * y]).detach(), is_grads_batched=True)


def forward_mode(layer, x, t):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(layer(forward_ad.make_dual(x, t))))


def forward_over_reverse(layer, x, t):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(leaf(x), t)
        return tuple(forward_ad.unpack_dual(grad(cubed(layer)(dual), dual)[0]))


def reverse_over_forward(layer, x, t):
    _, tangent = forward_mode(cubed(layer), x := leaf(x), t)
    return grad(tangent, x)


def pulled_twice(layer, x, t):
    y, pull = func.vjp(layer, x)
    return pull(y), pull(2 * y)


def derived_by(transform):
    def use(layer, x, t):
        function, steps = along(layer, x, t)
        return transform(function)(steps)

    return use


USES = {
    "forward": forward,
    "backward twice": backward_twice,
    "backward twice, retained": functools.partial(backward_twice, retain_graph=True),
    "input changed": input_changed,
    "output changed": output_changed,
    "input freed": input_freed,
    "third backward": third_backward,
    "batched backward": batched_backward,
    "forward mode": forward_mode,
    "forward over reverse": forward_over_reverse,
    "reverse over forward": reverse_over_forward,
    "grad": lambda layer, x, t: func.grad(cubed(layer))(x),
    "vjp": pulled_twice,
    "jvp": lambda layer, x, t: func.jvp(layer, (x,), (t,)),
    "vmap of grad": lambda layer, x, t: func.vmap(func.grad(cubed(layer)))(torch.stack([x, t])),
    "jacrev": derived_by(func.jacrev),
    "jacfwd": derived_by(func.jacfwd),
    "hessian": derived_by(func.hessian),
}

# Contexts take a list, in which they note what they see.


class DispatchLog(TorchDispatchMode):
    def __init__(self, seen):
        super().__init__()
        self.seen = seen

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.seen.append(str(op))
        return op(*args, **kwargs or {})


class FunctionLog(TorchFunctionMode):
    def __init__(self, seen):
        self.seen = seen

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.seen.append(function.__name__)
        return function(*args, **kwargs or {})


def saving_hooks(seen):
    def note(tensor):
        # Indices may be compact.
        seen.append((tensor.shape, tensor.is_floating_point() and tensor.dtype))
        return tensor.detach().clone()

    return saved_tensors_hooks(note, note)


@contextlib.contextmanager
def deterministic(seen):
    # The public function imports the compiler.
    torch._C._set_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(False)


CONTEXTS = {
    "plain": contextlib.nullcontext,
    "no_grad": lambda seen: torch.no_grad(),
    "inference_mode": lambda seen: torch.inference_mode(),
    "autocast": lambda seen: torch.autocast("cpu", torch.bfloat16),
    "anomaly mode": lambda seen: torch.autograd.set_detect_anomaly(True),
    "deterministic": deterministic,
    "saving hooks": saving_hooks,
    "no saving hooks": lambda seen: disable_saved_tensors_hooks("hooks are off"),
    "dispatch mode": DispatchLog,
    "function mode": FunctionLog,
    "default device": lambda seen: torch.device("meta"),
}

# Wrappers take a layer, an example of its input and that list, and give another layer.


class Logged(torch.Tensor):
    seen = None

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        cls.seen.append(function.__name__)
        return super().__torch_function__(function, types, args, kwargs)


def subclassed(layer, x, seen):
    Logged.seen = seen
    return lambda x: layer(x.as_subclass(Logged)).as_subclass(torch.Tensor)


class Boxed(torch.Tensor):
    """A subclass without memory of its own."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        box = cls._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), dtype=inner.dtype, device=inner.device
        )
        box.content = inner
        return box

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        args, kwargs = tree_map_only(cls, unboxed, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, cls, op(*args, **kwargs))


def unboxed(box):
    return box.content


def checkpointed(**options):
    return lambda layer, x, seen: functools.partial(checkpoint, layer, **options)


def keeping_indices():
    return create_selective_checkpoint_contexts([torch.ops.aten.max_pool2d_with_indices.default])


def mapped(layer, x, seen):
    return lambda x: func.vmap(layer, in_dims=1)(torch.stack([x, -x], 1))


WRAPPERS = {
    "bare": lambda layer, x, seen: layer,
    "channels-last": lambda layer, x, seen: lambda x: layer(channels_last(x)),
    "float32": lambda layer, x, seen: lambda x: layer(x.float()),
    "checkpoint": checkpointed(use_reentrant=False),
    "reentrant checkpoint": checkpointed(use_reentrant=True),
    "selective checkpoint": checkpointed(use_reentrant=False, context_fn=keeping_indices),
    "vmap": mapped,
    "functionalize": lambda layer, x, seen: func.functionalize(layer),
    "function subclass": subclassed,
    "dispatch subclass": lambda layer, x, seen: lambda x: layer(x * Boxed(x.new_ones(()))),
}
if HAS_TORCHSCRIPT:
    WRAPPERS["jit.trace"] = lambda layer, x, seen: torch.jit.trace(layer, x, check_trace=False)


def observed(layer, use, context, wrapper):
    _, function, shape = ALL_LAYERS[layer]
    x, t, seen = normal(*shape), normal(*shape, seed=1), []
    function = WRAPPERS[wrapper](function, x, seen)
    with CONTEXTS[context](seen):
        return outcome(USES[use], function, x, t), seen.copy()


def assert_same(found, stock):
    (found, found_structure), (stock, stock_structure) = tree_flatten(found), tree_flatten(stock)
    assert found_structure == stock_structure, (found, stock)
    for a, b in zip(found, stock, strict=True):
        assert type(a) is type(b)
        if isinstance(b, torch.Tensor):
            assert a.dtype == b.dtype
            assert_close(*tree_map_only(Boxed, unboxed, (a, b)), torch.float32)
        else:
            assert a == b


def check_programs(programs):
    """Returns the share of them that work in stock, and the runs of poolkit's ops."""
    stock = [observed(*program) for program in programs]
    with enabled() as runs:
        found = [observed(*program) for program in programs]
    errors = [outcome(assert_same, *pair) for pair in zip(found, stock, strict=True)]
    failures = [
        f"{p}: {error[1][:400]}" for p, error in zip(programs, errors, strict=True) if error
    ]
    assert not failures, "\n".join(failures)
    failed = [type(result) is list and isinstance(result[0], type) for result, _ in stock]
    return 1 - np.mean(failed), runs


class AllLayers(torch.nn.Module):
    def forward(self, *inputs):
        return tuple(layer(x) for (_, layer, _), x in zip(ALL_LAYERS.values(), inputs, strict=True))


def results_and_gradients(model, inputs):
    with torch.inference_mode():
        inferred = model(*inputs)
    trained = model(*(inputs := tuple(map(leaf, inputs))))
    return inferred, trained, grad(sum(y.pow(3).sum() for y in trained), inputs)


def by_compile(inputs):
    torch.compiler.reset()
    return torch.compile(AllLayers(), backend="aot_eager", fullgraph=True), None


def by_export(inputs):
    program = torch.export.export(AllLayers(), inputs)
    return program.module(), (program.graph_module.code, program.run_decompositions().module().code)


def by_make_fx(inputs):
    module = make_fx(AllLayers())(*inputs)
    return module, module.code


def by_script(inputs):
    # Scripting needs source, which a traced module has.
    code = torch.jit.trace(AllLayers(), inputs, check_trace=False).code
    source = code.replace("self,", "", 1).replace("torch.", "torch.ops.aten.")
    return torch.jit.CompilationUnit(source).forward, code


CAPTURES = [by_compile, by_export, by_make_fx, *[by_script] * HAS_TORCHSCRIPT]


@pytest.mark.filterwarnings("ignore")
class TestModes:
    @pytest.mark.parametrize("setting", [*CONTEXTS, *WRAPPERS])
    def test_each_context_and_wrapper(self, setting):
        settings = (setting, "bare") if setting in CONTEXTS else ("plain", setting)
        # Each layer meets the first two uses, and the layers take turns at the others.
        pairs = [*itertools.product(ALL_LAYERS, list(USES)[:2])]
        pairs += zip(itertools.cycle(ALL_LAYERS), list(USES)[2:] * 2)
        working, runs = check_programs([(*pair, *settings) for pair in pairs])
        assert working > 0.3
        assert set(runs) >= {op for op, _, _ in LAYERS.values()}

    def test_combinations(self):
        tables = list(map(list, (ALL_LAYERS, USES, CONTEXTS, WRAPPERS)))
        randoms = map(np.random.default_rng, geometry.seeds(400))
        programs = [[str(random.choice(table)) for table in tables] for random in randoms]
        working, runs = check_programs(programs)
        assert working > 0.4
        assert runs.total() > len(programs)

    @pytest.mark.parametrize("capture", CAPTURES)
    def test_captured_programs(self, capture):
        def run():
            model, code = capture(inputs)
            return results_and_gradients(model, inputs), code

        inputs = tuple(normal(*shape) for _, _, shape in ALL_LAYERS.values())
        stock = run()
        with enabled() as runs:
            assert_same(run(), stock)
        assert set(runs) >= {op for op, _, _ in LAYERS.values()}
