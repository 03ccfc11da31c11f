"""Values that compare equal but differ stay apart in every cache and conversion."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import poolkit

IMAGE = np.ones((1, 2, 2), np.float32)
OUTSIDE = [[2, 2, 3, 3]]
ZEROS = [0.0, -0.0, 0.0]
SIGNS = [False, True, False]


def crop(x, fill):
    return poolkit.crop_and_resize(x, OUTSIDE, 0, 1, layout="NHW", extrapolation_value=fill)


def signs_of(results):
    return [np.signbit(np.float32(result)).item() for result in results]


def test_functions_and_merged_nodes():
    assert signs_of(crop(IMAGE, zero) for zero in ZEROS) == SIGNS
    assert signs_of(crop(IMAGE, np.float32(zero)) for zero in ZEROS) == SIGNS
    x = poolkit.Graph().placeholder(IMAGE.dtype, IMAGE.shape)
    crops = [crop(x, zero) for zero in ZEROS]
    assert signs_of(poolkit.Session(x.graph).run(crops, {x: IMAGE})) == SIGNS


def test_a_plan_that_is_pickled():
    options = {"other_shape": (1, 4), "layout": "NHW", "crop_size": 1}
    plans = [
        poolkit.plan("crop_and_resize", IMAGE.shape, "f32", extrapolation_value=zero, **options)
        for zero in ZEROS
    ]
    assert signs_of(plan(IMAGE, OUTSIDE, 0) for plan in pickle.loads(pickle.dumps(plans))) == SIGNS


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, *"efd"])
def test_constants_and_feeds(dtype):
    g = poolkit.Graph()
    x, session = g.placeholder(np.dtype(dtype), [1]), poolkit.Session(g)
    assert signs_of(session.run([g.constant(zero, np.dtype(dtype)) for zero in ZEROS])) == SIGNS
    assert signs_of(session.run(x, {x: [zero]}) for zero in ZEROS) == SIGNS


@pytest.mark.parametrize("window", [True, 1.0, (True,), (1.0,)])
def test_a_kept_plan_does_not_serve_a_value_of_another_type(window):
    for accepted in (1, (1,)):
        assert poolkit.max_pool(np.arange(2), accepted, layout="W").tolist() == [0, 1]
    with pytest.raises(poolkit.InvalidArgumentError, match="window must be an integer"):
        poolkit.max_pool(np.arange(2), window, layout="W")
