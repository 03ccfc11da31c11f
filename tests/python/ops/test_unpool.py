"""Planes so large that they are walked in pieces."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit


@pytest.mark.parametrize("channels", [1, 3])
def test_the_last_point_wins_across_pieces(channels):
    random = np.random.default_rng(0)
    points, elements = 1_200_000 // channels, 1_100_000 // channels
    y = random.integers(1, 100, (1, points, channels), np.int16)
    indices = random.integers(0, elements, y.shape, np.int32)
    last = np.full((1, elements, channels), -1)
    np.maximum.at(last, (0, indices[0], np.arange(channels)), np.arange(points)[:, None])

    unpooled = poolkit.max_unpool(y, indices, elements, layout="NWC")
    assert_array_equal(unpooled, np.take_along_axis(y, last, 1) * (last >= 0))
    wins = np.take_along_axis(last, indices, 1) == np.arange(points)[:, None]
    gradient = poolkit.max_unpool_grad(y.shape, unpooled, indices, elements, layout="NWC")
    assert_array_equal(gradient, y * wins)


def test_a_long_list_of_points_is_sorted_whole():
    indices = np.random.default_rng(0).integers(0, 1 << 20, (1, 1_100_000))
    dy = np.broadcast_to(np.float32(1), (1, 1 << 30))
    gradient = poolkit.max_unpool_grad(indices.shape, dy, indices, dy.shape[1], layout="NW")
    last = np.full(1 << 20, -1)
    np.maximum.at(last, indices[0], np.arange(indices.size))
    assert_array_equal(gradient, last[indices] == np.arange(indices.size))
