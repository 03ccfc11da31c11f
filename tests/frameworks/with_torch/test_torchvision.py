"""`roi_align` and its gradient against torchvision, and where the two differ."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torchvision import ops

import geometry
import poolkit


def stock(x, boxes, box_indices, output_size, **options):
    """The result and the function from dy to dx, on channels-first NumPy arrays."""
    leaf = torch.from_numpy(x).requires_grad_()
    rois = torch.from_numpy(np.column_stack([box_indices, boxes]).astype(x.dtype))
    y = ops.roi_align(leaf, rois, output_size, **options)
    return y.detach().numpy(), lambda dy: torch.autograd.grad(y, leaf, torch.from_numpy(dy))[0]


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(("side", "scale"), [(112, 0.25), (140, 0.1)])
def test_bins_of_a_whole_number_of_pixels_get_as_many_samples(side, scale, aligned):
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 2, 60, 60), np.float32)
    corners = random.uniform(0, 100, (200, 2))
    boxes = np.hstack([corners, corners + side]).astype(np.float32)
    arguments = (x, boxes, np.zeros(200, int), 7)
    options = {"aligned": aligned, "spatial_scale": scale, "sampling_ratio": 0}
    ours = poolkit.roi_align(*arguments, layout="NCHW", **options)
    assert_allclose(ours, stock(*arguments, **options)[0], 0, 1e-4)


@pytest.mark.parametrize("seed", range(120))
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_roi_align_and_its_gradient(seed, layout):
    random = np.random.default_rng(seed)
    dtype, tolerance = ((np.float32, 1e-4), (np.float64, 1e-11))[seed % 5 == 0]
    x = geometry.images(random).astype(dtype)
    options = {
        "output_size": random.integers(1, 9, 2).tolist(),
        "aligned": seed % 2 == 0,
        "spatial_scale": float(random.choice([1, 0.25, 0.3, 2])),
        "sampling_ratio": int(random.choice([0, 0, 1, 2, 3])),
    }
    mirrored = not options["aligned"] or options["sampling_ratio"] > 0  # See the last test.
    boxes, box_indices = geometry.boxes(random, len(x), mirrored)
    boxes = (boxes * (2 * x.shape[:1:-1]) / options["spatial_scale"]).astype(dtype)
    y, pull_back = stock(x, boxes, box_indices, **options)
    dy = geometry.like(y, seed).astype(dtype)
    dx = pull_back(dy)

    x, y, dy, dx = (geometry.arranged(array, "NCHW", layout) for array in (x, y, dy, dx))
    options["layout"] = layout
    ours = poolkit.roi_align(x, boxes, box_indices, **options)
    assert_allclose(ours, y, 0, tolerance, err_msg=str(options), strict=True)
    ours = poolkit.roi_align_grad(x.shape, dy, boxes, box_indices, **options)
    assert_allclose(ours, dx, tolerance, tolerance, err_msg=str(options), strict=True)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("sampling_ratio", [0, 1, 2])
def test_samples_exactly_on_the_borders(aligned, sampling_ratio):
    """Halves of a pixel are exact, so these land on -1, 0, the last pixel and the extent itself."""
    random = np.random.default_rng(sampling_ratio)
    x = random.standard_normal((1, 2, 3, 4), np.float32)
    start = random.integers(-6, 10, (300, 2)) / 2
    sides = random.choice([0, 1, 2, 4], (300, 2)) * random.choice([-1, 1, 1], (300, 1))
    boxes = np.hstack([start, start + sides]).astype(np.float32)
    arguments = (boxes, np.zeros(300, np.int32), 2)
    options = {"aligned": aligned, "sampling_ratio": sampling_ratio}
    y, pull_back = stock(x, *arguments, **options)
    assert_allclose(poolkit.roi_align(x, *arguments, layout="NCHW", **options), y, 0, 1e-6)
    dy = geometry.like(y, 0)
    dx = poolkit.roi_align_grad(x, dy, *arguments, layout="NCHW", **options)
    assert_allclose(dx, pull_back(dy), 0, 1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_max_mode_is_a_max_pool_over_the_samples(seed):
    """With one sample in each bin, torchvision gives the samples of a coarser grid."""
    random = np.random.default_rng(seed)
    x = geometry.images(random).astype(np.float64)
    boxes, box_indices = geometry.boxes(random, len(x))
    boxes = boxes.astype(np.float64) * (2 * x.shape[:1:-1])
    samples, _ = stock(x, boxes, box_indices, 6, aligned=True, sampling_ratio=1)
    ours = poolkit.roi_align(
        x, boxes, box_indices, 3, layout="NCHW", aligned=True, sampling_ratio=2, mode="max"
    )
    assert_allclose(ours, torch.max_pool2d(torch.from_numpy(samples), 2), 0, 1e-11)


def test_no_boxes():
    x = np.ones((2, 3, 4, 5), np.float32)
    arguments = (np.zeros((0, 4), np.float32), np.zeros(0, np.int64), 7)
    y, pull_back = stock(x, *arguments)
    options = {"layout": "NCHW", "aligned": False}
    assert poolkit.roi_align(x, *arguments, **options).shape == y.shape == (0, 3, 7, 7)
    dx = poolkit.roi_align_grad(x, y, *arguments, **options)
    assert_allclose(dx, pull_back(y).numpy(), 0, 0, strict=True)


def test_tensors_in_and_out():
    x = torch.arange(96.0).reshape(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    rois = torch.tensor([[1, 0.5, 0.5, 3, 2], [0, 1, 1, 2, 4]])
    y = poolkit.roi_align(x, rois[:, 1:], rois[:, 0].long(), 2, layout="NCHW", aligned=False)
    torch.testing.assert_close(y, ops.roi_align(x, rois, 2))
    assert y.is_contiguous(memory_format=torch.channels_last)


def test_difference_torchvision_takes_minus_one_for_an_adaptive_ratio():
    x = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4) ** 2
    arguments = (np.float32([[0, 0, 3, 3]]), np.int64([0]), 1)
    options = {"layout": "NCHW", "aligned": False}
    y, _ = stock(x, *arguments, sampling_ratio=-1)
    assert_allclose(poolkit.roi_align(x, *arguments, **options, sampling_ratio=0), y, 1e-6)
    with pytest.raises(poolkit.InvalidArgumentError, match="sampling_ratio"):
        poolkit.roi_align(x, *arguments, **options, sampling_ratio=-1)


def test_difference_torchvision_fails_on_a_mirrored_box_with_an_adaptive_ratio():
    arguments = (np.ones((1, 1, 4, 4), np.float32), np.float32([[3, 0, 0, 3]]), np.int64([0]), 1)
    with pytest.raises(RuntimeError):
        stock(*arguments, aligned=True)
    assert poolkit.roi_align(*arguments, layout="NCHW", aligned=True).item() == 0


def test_difference_torchvision_reads_a_pixel_that_has_no_weight():
    arguments = (np.float32([[[[1, np.nan]]]]), np.float32([[0, 0, 1, 1]]), np.int64([0]), 1)
    assert np.isnan(stock(*arguments, aligned=True)[0].item())
    assert poolkit.roi_align(*arguments, layout="NCHW", aligned=True).item() == 1
