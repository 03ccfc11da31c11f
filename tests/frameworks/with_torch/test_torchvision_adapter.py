"""torchvision's `roi_align` with poolkit enabled."""

import pytest
import torch
from torchvision import ops

from torch_cases import assert_close, channels_last, counting, enabled, normal

BOTH = {"roi_align": 1, "roi_align_grad": 1}


def problem(dtype=torch.float64, count=24, seed=0):
    generator = torch.Generator().manual_seed(seed)
    corners, sides = 40 * torch.rand(2, count, 2, generator=generator)
    rois = torch.cat([torch.arange(count)[:, None] % 2, corners - 5, corners + sides], 1)
    return normal(2, 64, 20, 24, dtype=dtype), rois.to(dtype)


def with_gradient(align, x, *arguments):
    x = x.detach().requires_grad_()
    y = align(x, *arguments)
    return y, *torch.autograd.grad(y, x, normal(*y.shape, dtype=y.dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("ratio", "aligned"), [(-1, False), (0, True), (2, False), (3, True)])
def test_results_and_their_strides_are_stocks(dtype, ratio, aligned):
    x, rois = problem(dtype, seed=ratio + 1)
    if aligned:
        x, rois = channels_last(x), rois.T.contiguous().T
    arguments = (ops.roi_align, x, rois, (7, 6), 0.5, ratio, aligned)
    expected = with_gradient(*arguments)
    with enabled() as runs:
        found = with_gradient(*arguments)
    assert runs == BOTH
    tolerance = 1e-4 if dtype == torch.float32 else 1e-11
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance, check_stride=True)


def test_in_inference_mode_under_autocast_and_after_disable():
    x, rois = problem(torch.float32)
    with enabled() as runs:
        with torch.inference_mode():
            plain = ops.roi_align(x, rois, 7)
        with torch.autocast("cpu"):
            assert torch.equal(ops.roi_align(x, rois, 7), plain)
    assert runs == {"roi_align": 2}
    with counting() as runs:
        ops.roi_align(x, rois, 7)
    assert not runs


def test_calls_that_are_left_to_torchvision():
    x, rois = problem(torch.float32)
    calls = [(x, rois[:0], 7), (x[:, :2], rois[:1], 7), (x.half(), rois.half(), 7)]
    expected = tuple(ops.roi_align(*call) for call in calls)
    with enabled() as runs:
        assert_close(tuple(ops.roi_align(*call) for call in calls), expected)
        assert ops.roi_align(x.to("meta"), rois.to("meta"), 7).shape == (24, 64, 7, 7)
    assert not runs


def test_errors_are_torchvisions():
    x, rois = problem()
    for boxes in (rois.float(), rois[:, :4]):
        arguments = (x, boxes, 1.0, 7, 7, 2, False)
        with pytest.raises(RuntimeError) as expected:
            torch.ops.torchvision.roi_align(*arguments)
        with enabled(), pytest.raises(RuntimeError) as found:
            torch.ops.torchvision.roi_align(*arguments)
        assert str(found.value).splitlines()[0] == str(expected.value).splitlines()[0]


def test_a_box_of_an_image_that_is_not_there():
    x, rois = problem()
    rois[5, 0] = 2
    with enabled(), pytest.raises(RuntimeError, match="box_indices"):
        ops.roi_align(x, rois, 7)


def test_graphs_hold_torchvisions_op_and_reach_poolkit_when_they_run():
    align, (x, rois) = ops.RoIAlign(7, 0.5, 2), problem()
    code = torch.export.export(align, (x, rois)).graph_module.code
    expected = with_gradient(align, x, rois)
    with enabled() as runs:
        assert torch.export.export(align, (x, rois)).graph_module.code == code
        compiled = torch.compile(align, backend="aot_eager", fullgraph=True, dynamic=True)
        assert_close(with_gradient(compiled, x, rois), expected, torch.float32)
    assert runs == BOTH
