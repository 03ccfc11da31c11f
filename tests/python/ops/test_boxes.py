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
