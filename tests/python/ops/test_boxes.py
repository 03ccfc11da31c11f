"""What users of the box ops rely on beyond the reference values."""

import numpy as np
import pytest

import poolkit


@pytest.mark.skipif(
    poolkit._core.cpu_target() in ("SSE4", "SCALAR", "EMU128"), reason="needs fused multiply-add"
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("layout", "shape"), [("NHWC", (50, 60, 3)), ("NCHW", (3, 50, 60))])
def test_crops_of_a_flat_region_are_flat(layout, shape, dtype):
    levels = np.arange(256)
    x = np.broadcast_to(levels[:, None, None, None], (256, *shape)).astype(dtype)
    boxes = np.random.default_rng(0).random((256, 4), np.float32)
    crops = poolkit.crop_and_resize(x, boxes, levels, 33, layout=layout)
    assert (crops == levels[:, None, None, None]).all()


def test_boxes_beyond_one_batch_get_their_own_results_and_errors():
    random = np.random.default_rng(0)
    x = random.standard_normal((3, 9, 9), np.float32)
    boxes = random.random((140_000, 4), np.float32)
    indices = random.integers(0, len(x), len(boxes))
    dy = random.standard_normal((len(boxes), 2, 2), np.float32)
    for op, tensors in [
        (poolkit.crop_and_resize, (boxes, indices)),
        (poolkit.crop_and_resize_grad_boxes, (dy, boxes, indices)),
    ]:
        parts = zip(*(np.split(tensor, 7) for tensor in tensors), strict=True)
        expected = np.concatenate([op(x, *part, 2, layout="NHW") for part in parts])
        np.testing.assert_array_equal(op(x, *tensors, 2, layout="NHW"), expected)
    indices[-1] = 3
    with pytest.raises(poolkit.InvalidArgumentError, match=r"at \[139999\]"):
        poolkit.crop_and_resize(x, boxes, indices, 2, layout="NHW")


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_a_box_that_goes_row_by_row_matches_its_halves(mode):
    x = np.random.default_rng(0).standard_normal((1, 1200, 1200), np.float32)
    options = {"layout": "NHW", "aligned": True, "mode": mode}
    # Among many small boxes, a large one is not cut into tiles.
    boxes = np.float32([[0, 0, 1200, 1200]] + [[0, 0, 1, 1]] * 99)
    whole = poolkit.roi_align(x, boxes, [0] * 100, (2, 1), **options)[0]
    halves = np.float32([[0, 0, 1200, 600], [0, 600, 1200, 1200]])
    np.testing.assert_array_equal(whole, poolkit.roi_align(x, halves, [0, 0], 1, **options)[:, 0])
