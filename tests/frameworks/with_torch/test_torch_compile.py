"""`torch.compile` with poolkit enabled.

Most graphs here hold nothing but pools, so that no C++ has to be compiled.
"""

import operator
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.utils import counters
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.utils.checkpoint import checkpoint

from poolkit.torch._compiler import choice
from torch_cases import assert_close, channels_last, counting, enabled, normal

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def empty_caches():
    """Or code from one test, or from an earlier run, would stand in for a compilation."""
    torch.compiler.reset()
    with torch.compiler.config.patch(cache_key_tag=str(uuid.uuid4())):
        yield


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(choice, "gains", lambda *arguments: True)


def wide_pool(x):
    return F.max_pool2d(x, 9, 1, 4)


def picture():
    return normal(1, 1, 96, 96, dtype=torch.float32)


def with_gradients(function, *inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    results = function(*inputs)
    floats = [y for y in results if y.requires_grad]
    seeds = [torch.empty_like(y).copy_(normal(*y.shape)) for y in floats]
    return (*results, *torch.autograd.grad(floats, inputs, seeds))


LAYERS = [
    ((2, 3, 9, 11), lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True)),
    ((3, 12, 11), lambda x: F.max_pool2d(x, (7, 5), 1, (3, 1), (1, 2))),
    ((1, 2, 17, 18), lambda x: F.max_pool2d(x, 16, 1)),  # Too many taps for a byte.
    ((1, 2, 5, 6, 7), lambda x: F.max_pool3d(x, 2)),
    ((2, 3, 20), lambda x: F.max_pool1d(x, 4, 3)),
    ((2, 3, 9, 10), lambda x: F.avg_pool2d(x, 3, 2, 1, True, False)),
    ((1, 2, 5, 6, 7), lambda x: F.avg_pool3d(x, 3, 1, 1, divisor_override=5)),
    ((2, 3, 9, 11), lambda x: F.adaptive_avg_pool2d(x, (4, 5))),
    ((2, 8, 3, 5), lambda x: F.pixel_shuffle(x, 2)),
]


def test_every_kind_of_pool_and_its_gradient(any_size):
    def layers(*inputs):
        return [layer(x) for (_, layer), x in zip(LAYERS, inputs, strict=True)]

    inputs = [normal(*shape) for shape, _ in LAYERS]
    inputs[0], inputs[5] = channels_last(inputs[0]), channels_last(inputs[5])
    expected = with_gradients(layers, *inputs)
    with enabled() as runs:
        found = with_gradients(torch.compile(layers, fullgraph=True), *inputs)
    assert_close(found, expected)
    assert [y.stride() for y in found] == [y.stride() for y in expected]
    pools = {"max_pool": 5, "avg_pool": 2, "adaptive_avg_pool": 1}
    gradients = {f"{op}_grad": count for op, count in pools.items()}
    assert runs == pools | gradients | {"depth_to_space": 1, "space_to_depth": 1}


def test_dynamic_shapes_need_one_compilation_and_save_only_bytes(any_size):
    def pool(x):
        return [F.max_pool2d(x, 3, 2, 1)]

    compiled, saved = torch.compile(pool, fullgraph=True, dynamic=True), []
    inputs = [normal(*shape) for shape in [(2, 3, 9, 11), (4, 5, 31, 17), (3, 2, 7, 13)]]
    expected = [with_gradients(pool, x) for x in inputs]
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t)
    with enabled() as runs, hooks:
        for index, x in enumerate(inputs):
            with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
                assert_close(with_gradients(compiled, x), expected[index])
    assert runs == {"max_pool": 3, "max_pool_grad": 3}
    assert [tensor.dtype for tensor in saved] == [torch.uint8] * 3


def test_indices_that_the_program_takes_are_pytorchs(any_size):
    def pools(x, y):
        return *F.max_pool2d(x, 3, 2, 1, return_indices=True), checkpoint(
            wide_pool, y, use_reentrant=False
        )

    inputs = normal(2, 3, 9, 11).round(), normal(1, 2, 8, 8)
    expected = with_gradients(pools, *inputs)
    with enabled() as runs:
        found = with_gradients(torch.compile(pools, fullgraph=True), *inputs)
    assert_close(found, expected)
    assert found[1].dtype == torch.int64
    # The checkpoint is recomputed.
    assert runs == {"max_pool": 3, "max_pool_grad": 2}


def test_no_cache_serves_code_from_the_other_state():
    compiled, x = torch.compile(wide_pool, fullgraph=True), picture()
    expected = wide_pool(x)
    for round_ in range(2):
        hits = counters["inductor"]["fxgraph_cache_hit"]
        with counting() as runs:
            assert_close(compiled(x), expected)
        assert not runs
        with enabled() as runs:
            assert_close(compiled(x), expected)
        assert runs == {"max_pool": 1}
        assert counters["inductor"]["fxgraph_cache_hit"] == hits + 2 * round_


def test_a_gradient_is_traced_after_disable():
    def pool(x):
        return [F.max_pool1d(x, 3, 2, 1)]

    compiled, x = torch.compile(pool, backend="aot_eager", fullgraph=True), normal(2, 2, 7)
    expected = with_gradients(pool, x)
    with enabled():
        assert_close(with_gradients(compiled, x), expected)
    assert_close(with_gradients(compiled, x), expected)


def test_another_thread_compiles_with_poolkit():
    with enabled() as runs, ThreadPoolExecutor(1) as pool:
        pool.submit(torch.compile(wide_pool), picture()).result()
    assert runs == {"max_pool": 1}


class Narrowing(CustomGraphPass):
    """Changes what the program computes, so that its result shows whether the pass has run."""

    def __init__(self, window):
        self.window = window

    def __call__(self, graph):
        target = torch.ops.aten.max_pool2d_with_indices.default
        (node,) = graph.find_nodes(op="call_function", target=target)
        node.args = (node.args[0], [self.window] * 2, [1, 1], [self.window // 2] * 2)

    def uuid(self):
        return self.window


def test_the_users_pass_runs_first_and_keys_the_cache():
    x, setting = picture(), "joint_custom_post_pass"
    expected = {window: F.max_pool2d(x, window, 1, window // 2) for window in (7, 11, 13)}
    with enabled() as runs:
        with config.patch({setting: (own := Narrowing(7))}):
            assert_close(torch.compile(wide_pool)(x), expected[7])
            assert getattr(config, setting) is own
        for window, given in ((11, Narrowing(11)), (13, Narrowing(13).__call__)):
            assert_close(torch.compile(wide_pool, options={setting: given})(x), expected[window])
    assert runs == {"max_pool": 3}
    assert getattr(config, setting) is None


class SeenError(Exception):
    pass


def test_inductor_keeps_what_it_does_as_fast():
    def pools(tiny, last, planar, weights):
        convolved = F.conv2d(planar, weights)
        return [F.max_pool2d(x, 2) for x in (tiny, last, planar, convolved)]

    def stop(graph):
        for result in graph.output_node().args[0]:
            source = result.args[0] if result.target is operator.getitem else result
            namespaces.append(source.target.namespace)
        raise SeenError

    planar, namespaces = torch.zeros(4, 32, 56, 56), []
    inputs = torch.zeros(1, 4, 8, 8), channels_last(planar), planar, torch.zeros(32, 32, 1, 1)
    with enabled(), pytest.raises(Exception, match="SeenError"):
        torch.compile(pools, options={"post_grad_custom_pre_pass": stop})(*inputs)
    assert namespaces == ["prims", "prims", "poolkit_compiled", "prims"]
