"""`reduce_window` and `select_and_scatter` against XLA's, and where the two differ."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

import geometry
import poolkit
from jax_support import COMBINE
from jax_support import reduce_window as xla_reduce_window

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
NUMBERS = ["float32", "float64", *INTEGERS]
SELECT = {"max": lax.ge_p, "min": lax.le_p}


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64():
        yield


def xla_select_and_scatter(x, source, select, window, strides, padding):
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(x.shape, window, strides, padding)
    return lax.select_and_scatter_add_p.bind(
        source,
        x,
        select_prim=SELECT[select],
        window_dimensions=tuple(window),
        window_strides=tuple(strides),
        padding=tuple(map(tuple, padding)),
    )


class Windows:
    """Windows on up to four axes, anywhere, of a tensor whose rank follows from the seed."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        rank = seed % 9
        self.active = self.random.permutation(rank) < self.random.integers(1, 5)
        longest = (1, 70, 30, 12, 8, 6, 5, 5, 5)[rank]
        self.shape = np.where(
            self.active, self.random.integers(3, longest + 3, rank), self.draw(1, 4, None)
        )
        self.options = {"window": self.draw(1, 4, 1), "strides": self.draw(1, 4, 1)}

    def draw(self, low, high, elsewhere):
        drawn = self.random.integers(low, high, len(self.active))
        return (drawn if elsewhere is None else np.where(self.active, drawn, elsewhere)).tolist()

    def margins(self, low, high):
        return list(zip(self.draw(low, high, 0), self.draw(low, high, 0), strict=True))


@pytest.mark.parametrize("seed", range(108))
def test_reduce_window(seed):
    windows = Windows(seed)
    random, options = windows.random, windows.options
    reducer = str(random.choice(list(COMBINE)))
    dtypes = NUMBERS if reducer == "sum" else [*NUMBERS, "bool", "float16"]
    x = geometry.values(random, windows.shape, random.choice(dtypes))
    if x.dtype.kind == "f" and seed % 2:
        x.flat[random.integers(0, x.size, 3)] = np.nan, np.inf, -np.inf
    options["window_dilation"] = windows.draw(1, 3, 1)
    if seed % 4 == 0:
        options["padding"] = str(random.choice(["VALID", "SAME", "SAME_LOWER"]))
    else:
        shortest = min(windows.shape[windows.active], default=0)
        options["padding"] = windows.margins(-(shortest // 2), 5)
        if set(options["window"]) == {1} and np.max(options["padding"]) <= 0:
            options["window"] = windows.draw(2, 4, 1)  # XLA aborts on a window that only crops.
        if seed % 4 > 1:
            options["base_dilation"] = windows.draw(1, 4, 1)
    plan = poolkit.plan("reduce_window", x.shape, x.dtype, reducer=reducer, **options)
    expected = np.asarray(xla_reduce_window(x, reducer, **options))
    ours = poolkit.reduce_window(x, reducer, **options)
    assert_array_equal(ours, expected, str(plan), strict=True)


@pytest.mark.parametrize("seed", [seed for seed in range(27) if seed % 9])
def test_select_and_scatter(seed):
    """From rank 1 on, since XLA aborts the process on rank 0."""
    windows = Windows(seed)
    random, options = windows.random, windows.options
    select = str(random.choice(list(SELECT)))
    dtype = random.choice(NUMBERS)
    x = np.asarray(random.integers(1, 6, windows.shape), dtype)  # With ties.
    options["padding"] = ("VALID", "SAME", windows.margins(0, 4), windows.margins(0, 2))[seed % 4]
    plan = poolkit.plan("select_and_scatter", x.shape, x.dtype, select=select, **options)
    source = geometry.values(random, plan.forward_shape, dtype)
    expected = np.asarray(xla_select_and_scatter(x, source, select, **options))
    ours = poolkit.select_and_scatter(x, source, select, **options)
    assert_array_equal(ours, expected, str(plan), strict=True)


@pytest.mark.parametrize("seed", range(1, 9))
def test_select_and_scatter_with_a_dilated_window(seed):
    """JAX has none. Among distinct values, though, a window's maximum names its argmax."""
    windows = Windows(seed)
    x = windows.random.permutation(windows.shape.prod()).reshape(windows.shape)
    options = windows.options | {"padding": windows.margins(1, 4)}
    options["window_dilation"] = windows.draw(2, 4, 1)
    maxima = np.asarray(xla_reduce_window(x, "max", **options))
    source = geometry.values(windows.random, maxima.shape, "int64")
    by_value = np.zeros(x.size, np.int64)
    np.add.at(by_value, maxima[maxima >= 0], source[maxima >= 0])
    assert_array_equal(poolkit.select_and_scatter(x, source, "max", **options), by_value[x])


@pytest.mark.parametrize("base_dilation", [1, 3])
@pytest.mark.parametrize("margins", [(-7, 0), (0, -7), (-4, -5), (-40, 45), (45, -40)])
def test_padding_that_crops_deep_or_past_the_other_end(margins, base_dilation):
    x = np.arange(1, 13, dtype=np.int32)
    options = {"window": [3], "strides": [2], "padding": [margins]}
    options["base_dilation"] = [base_dilation]
    expected = np.asarray(xla_reduce_window(x, "sum", **options))
    assert_array_equal(poolkit.reduce_window(x, "sum", **options), expected, strict=True)


def test_jax_arrays_in_and_out():
    x = jnp.arange(6, dtype=jnp.int16).reshape(2, 3)
    y = poolkit.reduce_window(x, "sum", (2, 1))
    assert isinstance(y, jax.Array)
    assert (y.dtype, y.tolist()) == (x.dtype, [[3, 5, 7]])
    assert_array_equal(poolkit.where(poolkit.greater(x, 3)), jnp.argwhere(x > 3))
    indices = jnp.array([2, 0])
    assert_array_equal(poolkit.gather(x, indices, axis=1), jnp.take(x, indices, axis=1))


def test_difference_xla_passes_over_a_nan_that_is_not_last():
    x, source = np.float32([np.nan, 1, 2]), np.float32([5])
    assert xla_select_and_scatter(x, source, "max", [3], [1], "VALID").tolist() == [0, 0, 5]
    assert poolkit.select_and_scatter(x, source, "max", 3).tolist() == [5, 0, 0]


def test_difference_jax_lets_padding_win_a_tie_with_minus_infinity():
    x, source = np.float32([-np.inf]), np.float32([5])
    assert xla_select_and_scatter(x, source, "max", [2], [1], [(1, 0)]).tolist() == [0]
    assert poolkit.select_and_scatter(x, source, "max", 2, 1, [(1, 0)]).tolist() == [5]


def test_difference_xla_rounds_a_half_sum_at_every_step():
    x = np.array([256, 1, 1], jnp.bfloat16)
    assert lax.reduce_window(x, x.dtype.type(0), lax.add, [3], [1], "VALID").tolist() == [256]
    assert poolkit.reduce_window(x, "sum", 3).tolist() == [258]


def test_difference_jax_takes_same_padding_with_base_dilation():
    x = np.float32([1, 2, 3])
    assert xla_reduce_window(x, "sum", [2], [1], "SAME", base_dilation=[2]).shape == (5,)
    with pytest.raises(poolkit.InvalidArgumentError, match="padding"):
        poolkit.reduce_window(x, "sum", 2, 1, "same", base_dilation=2)


def test_difference_jax_takes_negative_and_far_indices():
    x = np.float32([1, 2, 3])
    assert_array_equal(jnp.take(x, np.array([-1, 3])), [3, np.nan])
    for index in (-1, 3):
        with pytest.raises(poolkit.InvalidArgumentError, match="indices"):
            poolkit.gather(x, np.array([index]))
