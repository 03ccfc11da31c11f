"""Ctrl-C during a call on PyTorch's threads."""

import pytest
import torch
import torch.nn.functional as F

import poolkit.torch
from endless import assert_ctrl_c_ends
from torch_cases import enabled

SIDE = 1 << 19


def pool_planes():
    poolkit.torch.max_pool(torch.ones(()).expand(1 << 22, 1, 1024, 1024), 1024, layout="NCHW")


def wait_for_a_worker():
    """The caller takes the first box, and is then left waiting."""
    boxes = torch.tensor([[0.0, 0, 2048, 2048], [0, 0, SIDE, SIDE]])
    x = torch.ones(()).expand(1, 1, SIDE, SIDE)
    poolkit.torch.roi_align(x, boxes, torch.tensor([0, 0]), 1, layout="NCHW", aligned=True)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("call", [pool_planes, wait_for_a_worker])
def test_ctrl_c_ends_a_call_and_no_later_one(call, threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        assert_ctrl_c_ends(call)
        assert poolkit.torch.max_pool(torch.ones(8, 8, 64, 64), 2, layout="NCHW").all()
    finally:
        torch.set_num_threads(before)


def test_ctrl_c_passes_through_pytorchs_dispatcher():
    x = torch.ones(()).expand(1 << 22, 1, 1024, 1024)
    with enabled():
        assert_ctrl_c_ends(lambda: F.avg_pool2d(x, 1024))
