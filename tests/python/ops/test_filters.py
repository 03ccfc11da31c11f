"""The filters' own rules: dtypes, exact numbers, masked arrays, `out`, and options as typed."""

import pickle
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolkit
from array_forms import Tensor
from poolkit import _core, block_reduce, rolling, window_filter
from samples import FILTERS, SAMPLES, call, plan_of

ROW = np.array([5, 1, 9, 3, 7, 2, 8], np.uint8)
IMAGE = np.random.default_rng(0).integers(0, 100, (6, 7), np.int16)
CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)


@pytest.mark.parametrize(
    ("reducer", "of_integers"),
    [
        *[(reducer, None) for reducer in ("max", "min", "mode")],
        *[(reducer, "float64") for reducer in ("mean", "var", "std", "median")],
    ],
)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32"])
def test_the_results_dtype(reducer, of_integers, dtype):
    x, is_float = ROW.astype(dtype), dtype.startswith("float")
    expected = dtype if is_float else of_integers or dtype
    assert window_filter(x, reducer, 3).dtype == block_reduce(x, reducer, 3).dtype == expected
    assert rolling(x, reducer, 3).dtype == (dtype if is_float else "float64")
    assert rolling(x, "count", 3).dtype == window_filter(x, "count", 3).dtype == "int64"
    assert window_filter(x, "sum", 3).dtype == x.sum().dtype


def test_an_integer_result_is_rounded_half_to_even_and_must_fit():
    x = np.array([0, 1, 2, 255, 254, 255], np.uint8)
    assert block_reduce(x, "mean", 2, dtype=np.uint8).tolist() == [0, 128, 254]
    assert block_reduce(x, "sum", 2).tolist() == [1, 257, 509]
    for bad, reducer in ((x, "sum"), (np.array([1, np.nan]), "max")):
        with pytest.raises(
            poolkit.InvalidArgumentError, match=r"^block_reduce: dtype must"
        ) as error:
            block_reduce(bad, reducer, 2, dtype="uint8")
        assert error.value.argument == "dtype"


@pytest.mark.parametrize("reducer", ["max", "min", "mean", "std", "count", "median", "mode"])
@pytest.mark.parametrize("options", [{}, {"missing": True}, {"dtype": "float32"}, {"dtype": bool}])
def test_any_byte_but_0_is_true_as_in_pillows_masks(reducer, options):
    raw = np.random.default_rng(0).choice(np.uint8([0, 0, 0, 1, 2, 255]), (9, 300))
    if reducer == "count":
        options = options | {"dtype": None}
    for function, window in ((window_filter, 3), (window_filter, 9), (block_reduce, 2)):
        result = function(raw.view(bool), reducer, window, **options)
        assert_array_equal(result, function(raw != 0, reducer, window, **options))


def test_halves_are_read_exactly_and_rounded_once():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        values = halves.astype(np.float64)
        ties = (values[1:] + values[:-1]) / 2
        near = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
        near = np.append(near, [65519.9, 65520, 1e300, 5e-324])
        rounded = near.astype(np.float16)
    for reducer in ("sum", "max", "median"):
        assert_array_equal(window_filter(halves, reducer, 1, dtype="float64"), values)
        assert_array_equal(window_filter(near, reducer, 1, dtype="float16"), rounded)


@pytest.mark.parametrize(("dtype", "spread"), [(np.uint16, 65533), (np.int32, 2**31 - 1)])
def test_a_wide_windows_deviation_is_rounded_half_to_even(dtype, spread):
    x = np.tile(np.array([0, spread], dtype), 3000)
    x[:2000] = np.random.default_rng(0).integers(0, spread, 2000)
    result = rolling(x, "std", 1000, dtype=dtype, min_count=1)
    assert_array_equal(result[3000:], round(spread / 2))
    assert_array_equal(result[:2900], np.rint(rolling(x, "std", 1000, min_count=1)[:2900]))


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize("kind", [int, np.array, lambda value: np.array(value)[()]])
def test_missing_and_fill_keep_all_64_bits(dtype, kind):
    top = np.iinfo(dtype).max
    x = np.array([top, top - 1, top - 1, top - 1], dtype)
    assert block_reduce(x, "count", 2, missing=kind(top - 1)).tolist() == [1, 0]
    assert block_reduce(x, "min", 2, missing=kind(top - 1)).tolist() == [top, top - 1]
    lowest = window_filter(x, "min", 2, border="constant", fill=kind(top - 2))
    assert lowest.tolist() == [top - 2, top - 1, top - 1, top - 1]


@pytest.mark.parametrize("missing", [-9999.9, np.float32(-9999.9), Fraction(-99999, 10)])
def test_a_floating_sentinel_is_rounded_as_the_elements_were(missing):
    x = np.array([1, -9999.9, -9999.9, -9999.9], np.float32)
    assert_array_equal(block_reduce(x, "mean", 2, missing=missing), x[:2], strict=True)


@pytest.mark.parametrize("missing", [np.nan, -9999, 0.5, 261, 1e30])
def test_a_sentinel_that_no_element_can_equal_skips_nothing(missing):
    assert_array_equal(window_filter(ROW, "min", 3, missing=missing), window_filter(ROW, "min", 3))


def test_a_footprint_keeps_its_holes_and_follows_the_order_of_axes():
    holed = window_filter(ROW, "rank", footprint=[1, 0, 1, 0, 1], rank=1)
    assert holed.tolist() == [5, 3, 7, 2, 8, 3, 7]
    hook = np.array([[1, 1, 1], [1, 0, 0]], bool)
    assert_array_equal(
        window_filter(IMAGE, "sum", footprint=hook.T, axes=(-1, 0), origin=(1, -1)),
        window_filter(IMAGE, "sum", footprint=hook, origin=(-1, 1)),
    )


def test_a_window_that_ignores_its_border_may_have_any_size():
    assert (window_filter(IMAGE, "max", 2**63 - 1, border="ignore") == IMAGE.max()).all()
    assert block_reduce(IMAGE, "sum", 2**62).tolist() == [[IMAGE.sum()]]
    assert_array_equal(rolling(ROW, "sum", 2**40, min_count=1), ROW.cumsum())
    with pytest.raises(poolkit.UnsupportedError, match="window must have at most 4194304 elements"):
        window_filter(IMAGE, "max", 2**31)


@pytest.mark.parametrize("reducer", ["sum", "mean", "var", "std", "max", "median"])
@pytest.mark.parametrize("odd", [1e300, np.inf, np.nan])
def test_an_odd_value_touches_only_its_own_windows(reducer, odd):
    x = np.random.default_rng(0).normal(size=400)
    clean = rolling(x, reducer, 50)
    x[100] = odd
    others = np.r_[:100, 150:400]
    assert_allclose(rolling(x, reducer, 50)[others], clean[others], rtol=1e-12, atol=1e-13)


def test_a_variance_survives_an_offset_and_is_0_where_nothing_varies():
    x = 1e9 + np.random.default_rng(0).normal(size=500)
    x[200:300] = 1e9 + 0.1
    result = rolling(x, "var", 20)[19:]
    assert_allclose(result, np.lib.stride_tricks.sliding_window_view(x - 1e9, 20).var(1), atol=1e-5)
    assert (result[200:281] == 0).all()


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ({"window": np.int32(3)}, {"window": 3}),
        ({"window": np.array([3, 5], np.uint8)}, {"window": (3, 5)}),
        ({"window": [3], "axes": -2}, {"window": (3, 1)}),
        ({"window": (2, 4), "axes": np.array([1, 0])}, {"window": (4, 2)}),
        ({"window": 3, "axes": range(1, 2), "reducer": np.str_("SUM")}, {"window": (1, 3)}),
        ({"window": 3, "axes": ()}, {"window": 1}),
        ({"footprint": np.ones((3, 2))}, {"window": (3, 2)}),
        ({"footprint": CROSS.astype(np.uint8)}, {"footprint": CROSS}),
        ({"footprint": CROSS.astype(">i4").tolist()}, {"footprint": CROSS}),
        ({"footprint": np.kron(CROSS, [1, 0]).astype(">f4")[::-1, ::2]}, {"footprint": CROSS}),
        ({"window": 3, "border": "grid-wrap"}, {"window": 3, "border": "wrap"}),
        ({"window": 3, "border": ["grid-mirror", "Reflect"]}, {"window": 3}),
        (
            {"window": 3, "border": "grid-constant", "fill": np.float32(1)},
            {"window": 3, "border": "constant", "fill": np.True_},
        ),
        ({"window": 3, "fill": np.nan}, {"window": 3}),
        *[
            ({"window": 3, "dtype": dtype}, {"window": 3, "dtype": "float64"})
            for dtype in (float, np.float64, np.dtype("f8"), "f8", "float", "f64")
        ],
    ],
)
def test_options_as_people_type_them(typed, plain):
    expected = window_filter(IMAGE, "sum", **plain)
    assert_array_equal(window_filter(IMAGE, **{"reducer": "sum", **typed}), expected, strict=True)


def test_lists_are_arrays():
    assert rolling([1, 2, 4], "sum", 2, min_count=1).tolist() == [1, 3, 6]
    with pytest.raises(poolkit.InvalidArgumentError, match="x is a masked array"):
        rolling([np.ma.array([1, 2], mask=[0, 1])], "sum", 2)


SHAPED = {"window": None, "footprint": CROSS}
WRONG = [
    ("reducer", {"reducer": "average"}, "must be max, min, sum, mean, var, std, count, median, r"),
    ("reducer", {"reducer": np.mean}, "must be a string but is <function m"),
    ("window", {"window": None}, "or footprint is required"),
    ("window", {"footprint": CROSS}, "and footprint cannot both be given"),
    ("window", {"window": (3, 0)}, "for dimension 1 must be positive but is 0"),
    ("window", {"window": (3, 3, 3)}, "must have 1 value, or one for each of the axes [0, 1], but"),
    ("window", {"window": 2.0}, "must be an integer but is 2.0"),
    ("window", {"window": CROSS}, "must be an integer but is array("),
    ("footprint", {**SHAPED, "footprint": [1, 1]}, "must have an axis for each of the axes [0, 1]"),
    ("footprint", {**SHAPED, "footprint": CROSS & False}, "must have a true element"),
    ("footprint", {**SHAPED, "footprint": np.ones((0, 3))}, "must have a true element"),
    *[
        ("footprint", {**SHAPED, "footprint": footprint}, "must be an array of False and True, or")
        for footprint in ([[1, 2, 1]], [[np.nan]], [[1, 1], [1]], "disk", [[None]], 3)
    ],
    ("axes", {"axes": 2}, "must be in the range [-2, 2) but is 2"),
    ("axes", {"axes": (1, -1)}, "must name each axis once but are [1, -1]"),
    (
        "border",
        {"border": "edge"},
        "must be reflect, mirror, nearest, wrap, constant or ignore but",
    ),
    ("border", {"border": ["wrap"] * 3}, "must have 1 value, or one for each of the axes"),
    ("border", {"border": 0}, "must be a string or one per axis but is 0"),
    (
        "origin",
        {"window": 4, "origin": 2},
        "for dimension 0 must be from -2 to 1 for a window of 4",
    ),
    ("fill", {"border": "constant", "fill": 0.5}, "must be a value of int16 but is 0.5"),
    ("fill", {"border": "constant", "fill": 32768}, "must be a value of int16 but is 32768"),
    ("fill", {"fill": np.complex64(1)}, "must be a number"),
    ("missing", {"missing": "nan"}, "must be a number but is 'nan'"),
    ("missing", {"missing": np.array([0, 1])}, "must be a number but is array([0, 1])"),
    ("missing", {"missing": -(2**63) - 1}, "must be within 64 bits"),
    ("missing", {"missing": -1, "dtype": "uint8"}, "must be a value of the result's uint8, since"),
    ("rank", {"reducer": "rank"}, "is required with the reducer rank"),
    ("rank", {"rank": 1}, "applies only to the reducer rank"),
    ("rank", {**SHAPED, "reducer": "rank", "rank": 5}, "must be from -5 to 4 for a window of 5 e"),
    ("rank", {"reducer": "rank", "rank": 4, "border": "ignore"}, "needs more elements than the 4"),
    ("ddof", {"ddof": 1}, "applies only to the reducers var and std"),
    ("ddof", {"reducer": "std", "ddof": -1}, "must not be negative but is -1"),
    ("min_count", {"min_count": 10}, "must be from 0 to 9 for a window of 9 elements but is 10"),
    (
        "min_count",
        {**SHAPED, "min_count": 4, "border": "ignore"},
        "needs more elements than the 3 of some window, which gives NaN, and int16 has none. "
        "Lower it, or give missing or a floating dtype",
    ),
    ("dtype", {"dtype": "real"}, "must be a type such as float32 but is 'real'"),
    ("dtype", {"dtype": "i8"}, "must be a full name, since 'i8' has 64 bits in NumPy and 8 in"),
]


@pytest.mark.parametrize(("name", "changes", "message"), WRONG)
def test_a_wrong_option(name, changes, message):
    expected = re.escape(f"window_filter: {name} {message}")
    with pytest.raises(poolkit.InvalidArgumentError, match=f"^{expected}") as caught:
        window_filter(IMAGE, **{"reducer": "max", "window": 3, **changes})
    assert caught.value.argument == name


def test_wrong_options_of_rolling_and_block_reduce():
    for attempt, message in (
        (lambda: rolling(ROW, "max", "3D"), "window must be an integer but is '3D'"),
        (lambda: rolling(ROW, "max", 0), "window must be positive but is 0"),
        (lambda: rolling(ROW, "max", 2, axis=1), r"axis must be in the range \[-1, 1\) but is 1"),
        (lambda: rolling(ROW, "max", 2, dtype="uint8"), "min_count needs more .* floating dtype"),
        (lambda: block_reduce(IMAGE, "max", 2, edge="exact"), "1 must divide the extent 7"),
        (lambda: block_reduce(IMAGE, "max", 2, edge="pad"), "must be partial, trim or exact"),
    ):
        with pytest.raises(poolkit.InvalidArgumentError, match=message):
            attempt()
    with pytest.raises(
        poolkit.UnsupportedError, match=r"^rolling: dtype must be floating, integer"
    ):
        rolling(ROW, "max", 2, dtype=complex)


def test_a_masked_result_is_masked_where_a_window_is_short():
    x = np.ma.array(ROW, mask=[0, 0, 1, 1, 1, 0, 0], fill_value=77)
    result = window_filter(x, "max", 3)
    assert (result.tolist(), result.dtype) == ([5, 5, 1, None, 2, 8, 8], np.uint8)
    assert result.fill_value == 77
    assert rolling(x, "mean", 2).tolist() == [None, 3, None, None, None, None, 5]
    assert rolling(x, "count", 2).tolist() == [1, 2, 1, 0, 0, 1, 2]
    assert block_reduce(x, "sum", 2, min_count=0).tolist() == [6, 0, 2, 8]
    assert block_reduce(x, "var", 2, ddof=1).tolist() == [8, None, None, None]
    assert block_reduce(x, "min", 2, missing=8).tolist() == [1, None, 2, None]
    assert block_reduce(x, "max", 2, min_count=2).tolist() == [5, None, None, None]
    assert rolling(np.ma.array(ROW[:3]), "max", 2).tolist() == [None, 5, 9]
    assert window_filter(np.ma.array(3.0), "max", 1).tolist() == 3


@pytest.mark.parametrize("window", [255, 256, 65536])
def test_a_masked_arrays_windows_are_counted_however_wide(window):
    x = np.ma.array(np.ones(2 * window, np.uint8), mask=np.arange(2 * window) == 0)
    assert block_reduce(x, "max", window, min_count=window).tolist() == [None, 1]
    assert rolling(x, "max", window).count() == window
    assert rolling(x[:9], "max", window).count() == 0
    assert not window_filter(x, "max", window).mask.any()


def test_a_masked_array_needs_a_masked_out():
    x = np.ma.array(ROW.copy(), mask=[0, 0, 1, 1, 1, 0, 0])
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be a masked array, as x is"):
        window_filter(x, "max", 3, out=ROW.copy())
    assert window_filter(x, "max", 3, out=x) is x
    assert x.tolist() == [5, 5, 1, None, 2, 8, 8]


@pytest.mark.parametrize("dtype", ["<i2", ">i2"])
@pytest.mark.parametrize("target", [lambda x: x, lambda x: x[::-1], memoryview])
def test_out_may_overlap_x(dtype, target):
    x = IMAGE.astype(dtype)
    out = target(x)
    assert window_filter(x, "max", 3, out=out) is out
    assert_array_equal(out, window_filter(IMAGE, "max", 3))


def test_another_librarys_tensor_is_filtered_in_place():
    x = Tensor(IMAGE.copy())
    assert window_filter(x, "min", 3, out=x) is x
    assert_array_equal(x.data, window_filter(IMAGE, "min", 3))


def test_an_error_in_place_leaves_x_as_it_was():
    x = np.array([1, 2, 3] * 999 + [200, 200], np.uint8)
    before = x.copy()
    with pytest.raises(poolkit.InvalidArgumentError, match="dtype must hold every result"):
        window_filter(x, "sum", 2, dtype=x.dtype, out=x)
    assert_array_equal(x, before)


@pytest.mark.parametrize("radius", [1, 30])
def test_a_footprint_is_planned_once_for_its_current_values(radius):
    footprint = np.ones((2 * radius + 1,) * 2, np.uint8)
    assert (window_filter(IMAGE, "count", footprint=footprint) == footprint.size).all()
    _, plans = _core.plan_cache_counts()
    window_filter(IMAGE, "count", footprint=footprint.copy())
    assert _core.plan_cache_counts()[1] == plans
    footprint[-1, -1] = 0
    assert (window_filter(IMAGE, "count", footprint=footprint) == footprint.size - 1).all()


def test_a_pickled_plan_keeps_its_footprint_and_its_numbers():
    x = IMAGE.astype(np.uint64) + np.uint64(2**64 - 100)
    options = {"footprint": CROSS[1:], "missing": x[1, 1], "fill": 2**64 - 1, "border": "constant"}
    plan = poolkit.plan("window_filter", x.shape, x.dtype, reducer="max", **options)
    assert f"footprint=2,3:111010 border=constant fill={2**64 - 1} missing={x[1, 1]}" in str(plan)
    assert_array_equal(pickle.loads(pickle.dumps(plan))(x), window_filter(x, "max", **options))


def test_a_plans_padding_is_the_reach_of_its_windows():
    def padding(op, **options):
        return poolkit.plan(op, (6, 7), "float32", reducer="max", **options).padding

    assert padding("window_filter", window=(4, 21), origin=(0, -1)) == ((2, 1), (9, 11))
    assert padding("rolling", window=100) == ((0, 0), (6, 0))
    assert padding("block_reduce", block=3) == ((0, 0), (0, 2))


def test_a_plan_takes_no_indices_for_a_mask():
    x = SAMPLES["rolling"].arrays["x"]
    with pytest.raises(poolkit.InvalidArgumentError, match="indices apply only to"):
        plan_of("rolling")(x, indices=x > 0)


@pytest.mark.parametrize("op", FILTERS)
def test_a_node_has_no_gradient_and_fixed_windows(op):
    graph = poolkit.Graph()
    x = graph.placeholder("float32", [None] * 4)
    with pytest.raises(poolkit.UnsupportedError, match="gradient is not defined"):
        poolkit.gradients(call(op, x=x), x)
    name = "block" if op == "block_reduce" else "window"
    with pytest.raises(poolkit.InvalidArgumentError, match=f"{name} must be an integer but is <"):
        call(op, x=x, **{name: graph.constant(2)})


def test_bfloat16_of_another_type_needs_out():
    x, out = np.float32([1, 3, 2]), np.zeros(3, ml_dtypes.bfloat16)
    with pytest.raises(poolkit.UnsupportedError, match=": dtype can be bfloat16 only if x is"):
        poolkit.window_filter(x, "max", 2, dtype=out.dtype)
    assert poolkit.window_filter(x, "max", 2, dtype=out.dtype, out=out).tolist() == [1, 3, 3]
