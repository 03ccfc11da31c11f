"""The PyTorch adapter on a GPU: the CPU's tests again, and streams and graphs."""

import pytest
import torch
import torch.nn.functional as F

import poolkit
import poolkit.torch as pt
import test_torch_adapter as overrides
import test_torch_adapter_ops as functions
import test_torch_kernels as kernels
from torch_cases import assert_close, channels_last, counting, enabled, normal
from torch_layers import outcome

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

TestAgainstStock = overrides.TestAgainstStock
TestTransforms = overrides.TestTransforms
TestCompactIndices = kernels.TestCompactIndices
TestFunctions = functions.TestFunctions

# About half a second of a GPU's clock.
DELAY = 10**9


@pytest.fixture
def device():
    return "cuda"


def step_on(device):
    """A function that runs every family of ops, forward and backward, and never waits."""
    boxes = functions.boxes_for("roi", device)

    def step(source):
        x = source.detach().requires_grad_()
        with torch.no_grad():
            inferred = F.max_pool2d(x, 2)
        results = (
            F.max_pool2d(x, 3, 2, 1),
            F.max_pool2d(x, 9, 1, 4),
            F.avg_pool2d(x, 5, 1, 2),
            F.avg_pool3d(x[None], 2),
            F.adaptive_max_pool2d(x, 5),
            F.adaptive_avg_pool2d(x, 7),
            pt.global_avg_pool(x, layout="NCHW"),
            F.pixel_shuffle(x, 2),
            pt.min_pool(x, 4, 3, "same", layout="NCHW"),
            pt.roi_align(x, *boxes, **functions.ROI, check=False),
            pt.crop_and_resize(x, *boxes, 5, layout="NCHW", check=False),
        )
        gradients = [torch.autograd.grad(y, x, y.detach())[0] for y in results]
        return (inferred, *(y.detach() for y in results), *gradients)

    return step


def picture(seed, device="cuda"):
    return normal(2, 8, 24, 24, seed=seed, dtype=torch.float32, device=device)


def assert_is_step(found, x):
    for result, expected in zip(found, step_on("cpu")(x.cpu().double()), strict=True):
        torch.testing.assert_close(result.cpu().double(), expected, rtol=1e-4, atol=1e-4)


def test_cuda_is_replaced_only_on_request():
    x = picture(0)
    for is_asked in (False, True, False):
        pt.enable(cuda=is_asked)
        with counting() as runs:
            F.max_pool2d(x, 2)
            F.avg_pool2d(x.cpu(), 2)
        assert (runs["max_pool"], runs["avg_pool"]) == (is_asked, 1)
    pt.disable()


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
def test_ops_follow_the_current_stream_and_never_wait(arrange):
    step, x, values = step_on("cuda"), arrange(picture(0)), picture(1)
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with enabled("cuda"), torch.cuda.stream(stream):
        # Loading a kernel, or growing a pool of memory, may wait.
        step(x)
        stream.synchronize()
        torch.cuda._sleep(DELAY)
        x.copy_(values)
        with counting() as runs:
            found = step(x)
        was_waited_for = stream.query()
    stream.synchronize()
    assert not was_waited_for
    assert runs.total() == 23
    assert_is_step(found, values)


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
def test_graph_capture(arrange):
    step, x = step_on("cuda"), arrange(picture(0))
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with enabled("cuda"):
        with torch.cuda.stream(stream):
            step(x)
        stream.synchronize()
        with counting() as runs, torch.cuda.graph(graph):
            found = step(x)
    assert runs.total() == 23
    for seed in (1, 2):
        x.copy_(picture(seed))
        graph.replay()
        assert_is_step(found, x)


def test_a_first_call_and_a_check_may_be_captured():
    x, graph = picture(0), torch.cuda.CUDAGraph()
    boxes = functions.boxes_for("roi", "cuda")
    with enabled("cuda") as runs, torch.cuda.graph(graph):
        found = F.avg_pool2d(x, (2, 7), 3), pt.roi_align(x, *boxes, **functions.ROI)
    graph.replay()
    assert runs == {"avg_pool": 1, "roi_align": 1}
    assert_close(found, (F.avg_pool2d(x, (2, 7), 3), pt.roi_align(x, *boxes, **functions.ROI)))


def test_tensors_on_two_devices():
    x, boxes = picture(0), functions.boxes_for("roi", "cpu")
    with pytest.raises(poolkit.InvalidArgumentError, match="boxes must be on cuda:0 but is on cpu"):
        pt.roi_align(x, *boxes, **functions.ROI)
    call = torch.ops.aten.avg_pool2d_backward, x.cpu(), x, [1, 1], [1, 1], [0, 0], False, True, None
    stock = outcome(*call)
    with enabled("cuda") as runs:
        assert outcome(*call) == stock
    assert not runs


def test_running_out_of_memory_keeps_its_class():
    x = torch.zeros(1, device="cuda").expand(2**16, 2**16, 2**10, 2)
    with enabled("cuda"), pytest.raises(torch.OutOfMemoryError):
        F.avg_pool2d(x, 2)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is one GPU")
def test_a_device_that_is_not_the_current_one():
    x = picture(0, "cuda:1")
    with enabled("cuda") as runs:
        found = step_on("cuda:1")(x)
    assert runs.total() == 23
    assert torch.cuda.current_device() == 0
    assert {result.device for result in found} == {x.device}
    assert_is_step(found, x)
