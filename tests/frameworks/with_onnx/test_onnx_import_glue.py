"""The ops that exporters put around pools, on what ONNX's node tests leave out."""

import ctypes
import ctypes.util
import itertools
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import make_node

import poolkit
import poolkit.onnx
from onnx_models import assemble, assert_same, check, normal, parse, run

ALL_AXES = range(8)
LOWEST, HIGHEST = -(2**63), 2**63 - 1


def model_of(op, feeds, constants=None, unknown=ALL_AXES, opset=21, **attributes):
    node = make_node(op, [*feeds, *(constants or {})], ["y"], **attributes)
    return assemble([node], feeds, "y", constants=constants, unknown=unknown, opset=opset)


def result_of(op, *inputs, **attributes):
    """It is the same whether the inputs are fed or stored."""
    arrays = {f"x{i}": np.asarray(array) for i, array in enumerate(inputs)}
    (fed,) = run(model_of(op, arrays, unknown=(), **attributes), arrays)
    (stored,) = run(model_of(op, {}, arrays, **attributes), {})
    assert (fed.dtype, fed.shape, fed.tobytes()) == (stored.dtype, stored.shape, stored.tobytes())
    return fed


def test_where_moves_the_chosen_bits_and_ignores_the_others():
    x = np.float32([np.nan, np.inf, -np.inf, -0.0, np.nan, -np.inf])
    y = result_of("Where", [False, False, False, True, True, True], x, np.float32(0))
    assert y.tobytes() == np.float32([0, 0, 0, -0.0, np.nan, -np.inf]).tobytes()


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        ("Sub", [HIGHEST, 2**53 + 1], [1, -2], [HIGHEST - 1, 2**53 + 3]),
        ("Add", [HIGHEST], [1], [LOWEST]),
        ("Mul", [2**31 + 1], [2**31 + 1], [2**62 + 2**32 + 1]),
        (
            "Div",
            [-7, 7, -7, HIGHEST, LOWEST],
            [2, -2, -2, 1, 3],
            [-3, -3, 3, HIGHEST, -(2**63 // 3)],
        ),
        ("Pow", [3, 2, 1, -1, -1, 0], [39, -1, -5, -3, -2, 0], [3**39, 0, 1, -1, 1, 1]),
        ("Max", [HIGHEST - 1], [HIGHEST - 2], [HIGHEST - 1]),
    ],
)
def test_integer_arithmetic_is_exact(op, a, b, expected):
    assert_same([result_of(op, np.int64(a), np.int64(b))], [np.int64(expected)])


def test_a_range_of_integers_is_exact():
    assert result_of("Range", 2**62, 2**62 + 5, 2).tolist() == [2**62, 2**62 + 2, 2**62 + 4]
    assert result_of("Range", HIGHEST, LOWEST, LOWEST).tolist() == [HIGHEST, -1]
    assert result_of("Range", 3, 1, 1).shape == (0,)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_nans_pass_through_without_a_warning(dtype, recwarn):
    x, zero = np.array([np.nan, -2, 0, 3], dtype), np.zeros((), dtype)
    for op, inputs, expected in [
        ("Relu", [x], [np.nan, 0, 0, 3]),
        ("Sign", [x], [np.nan, -1, 0, 1]),
        ("Min", [zero, x], [np.nan, -2, 0, 0]),
        ("Clip", [x, zero, np.ones((), dtype)], [np.nan, 0, 0, 1]),
        ("Div", [x, zero], [np.nan, -np.inf, np.nan, np.inf]),
        ("Pow", [x, np.int64(2)], [np.nan, 4, 0, 9]),
    ]:
        y = result_of(op, *inputs)
        assert y.dtype == dtype
        assert_array_equal(y.astype(np.float64), expected, op)
    assert result_of("GreaterOrEqual", x, zero).tolist() == [False, False, True, True]
    assert not recwarn


def test_a_quiet_nan_does_not_trap():
    if not hasattr(ctypes.CDLL(ctypes.util.find_library("m")), "feenableexcept"):
        pytest.skip("This C library cannot enable traps.")
    model = parse("""(float[N] x, int64[N] i) => (a, b, c, d, e) {
        a = Relu(x)  b = Sign(x)  c = Min(x, a)  top = GreaterOrEqual(x, a)  d = Where(top, x, b)
        e = ScatterElements<reduction = "max">(x, i, x) }""")
    program = """
import ctypes, ctypes.util, sys
import numpy as np, poolkit, poolkit.onnx
session = poolkit.Session(poolkit.onnx.load(sys.stdin.buffer.read()))
feeds = {"x": np.float32([1, np.nan] * 20), "i": np.arange(40) // 2}
ctypes.CDLL(ctypes.util.find_library("m")).feenableexcept(1)  # FE_INVALID
print([int(np.isnan(y).sum()) for y in session.run(None, feeds)])
"""
    command, data = [sys.executable, "-c", program], model.SerializeToString()
    result = subprocess.run(command, input=data, capture_output=True, check=True)
    assert result.stdout.strip() == b"[20, 20, 20, 20, 30]"


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum"])
@pytest.mark.parametrize("seed", range(25))
def test_reductions_over_any_axes(op, seed):
    random = np.random.default_rng(seed)
    rank = 1 + seed % 8
    feeds = {"x": normal(*random.integers(1, 4, rank), seed=seed)}
    axes = random.permutation(rank)[: random.integers(1, rank + 1)] - rank * (seed % 2)
    unknown = [(), (0,), ALL_AXES][seed % 3]
    check(model_of(op, feeds, {"axes": axes}, unknown, keepdims=seed // 2 % 2), feeds, 1e-5)


@pytest.mark.parametrize("shape", [(0, 2, 3, 2), (2, 0, 3, 2), (2, 2, 0, 0, 1, 2)])
def test_reductions_of_empty_tensors(shape):
    x = np.zeros(shape, np.float32)
    for axes, (op, function, initial) in itertools.product(
        [(0,), (1,), (2, 3), (0, 1, 2, 3)],
        [("ReduceMax", np.max, -np.inf), ("ReduceMin", np.min, np.inf), ("ReduceSum", np.sum, 0)],
    ):
        model = model_of(op, {"x": x}, {"axes": np.int64(axes)}, keepdims=0)
        assert_same(run(model, {"x": x}), [function(x, axes, initial=initial)])


def test_a_sum_of_integers_is_exact():
    assert result_of("ReduceSum", np.int64([2**62, 1, 2])).tolist() == [2**62 + 3]


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("takes_last", [0, 1])
@pytest.mark.parametrize("axis", range(5))
def test_indices_of_tied_maxima_and_minima(axis, takes_last, op):
    feeds = {"x": np.random.default_rng(axis).integers(0, 2, (2, 3, 4, 1, 5), np.int32)}
    check(model_of(op, feeds, axis=axis, select_last_index=takes_last, keepdims=axis % 2), feeds)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("seed", range(12))
def test_pad_crops_and_then_pads_as_numpy_does(seed, mode):
    random = np.random.default_rng(seed)
    x, pads = normal(3, 4, 5), random.integers(-1, 8, (2, 3))
    x[0, 1, 1], value = -0.0, np.float32([0, -0.0, -np.inf][seed % 3])
    kept = x[tuple(map(slice, np.maximum(-pads[0], 0), x.shape + np.minimum(pads[1], 0)))]
    fill = {"constant_values": value} if mode == "constant" else {}
    expected = np.pad(kept, np.maximum(pads, 0).T, mode, **fill)
    feeds, constants = {"x": x}, {}
    (feeds if seed % 2 else constants).update(pads=pads.ravel(), value=np.array(value))
    unknown = ALL_AXES if seed % 4 == 0 else ()
    (y,) = run(model_of("Pad", feeds, constants, unknown, mode=mode), feeds)
    assert (y.shape, y.tobytes()) == (expected.shape, expected.tobytes())


def test_padding_an_empty_axis():
    assert result_of("Pad", np.float32([]), [1, 1]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (10, "y = Pad<pads = [0, 0, 1, 0, 2, -1], value = 1.5>(x)"),
        (10, "y = Clip<min = -0.5>(x)"),
        (11, "y = ReduceMean<axes = [-1, 0], keepdims = 0>(x)"),
        (11, "a, y = Split<axis = 2, split = [1, 3]>(x)"),
        (11, "a, y = Split<axis = -1>(x)"),
    ],
)
def test_earlier_versions(opset, body):
    model = parse(f"(float[N, 3, W] x) => (y) {{ {body} }}", opset)
    check(model, {"x": normal(2, 3, 4)}, 1e-6)


def test_arithmetic_broadcasts_from_an_axis_before_version_7():
    a, b = normal(2, 3, 4), normal(3, seed=1)
    assert_same([result_of("Sub", a, b, opset=6, broadcast=1, axis=1)], [a - b[:, None]])


def test_a_scattered_mean_does_not_overflow():
    for x in (np.float64([1.5e308]), np.int64([HIGHEST])):
        assert result_of("ScatterND", x, [[0]], x, reduction="mean", opset=29) == x


@pytest.mark.parametrize("seed", range(10))
def test_max_roi_pool(seed):
    random = np.random.default_rng(seed)
    corners = random.integers(-8, 70, (30, 4)) / (1 + seed % 2)  # Some are flipped or outside.
    rois = np.float32(np.column_stack([random.integers(0, 2, 30), corners]))
    feeds, size = {"x": normal(2, 3, 25, 30), "rois": rois}, random.integers(1, 8, 2).tolist()
    model = model_of("MaxRoiPool", feeds, pooled_shape=size, spatial_scale=0.5)
    check(model, feeds)
    assert run(model, feeds | {"rois": rois[:0]})[0].shape == (0, 3, *size)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Add", [[1, 2], [1, 2, 3]], {}, r"shapes \[2\] and \[3\] do not broadcast"),
        ("Div", [[1, 2], [1, 0]], {}, "divided by 0"),
        ("Range", [0, 1, 0], {}, "delta must not be 0"),
        ("ScatterElements", [[1, 2], [-3], [5]], {}, r"must be in \[-2, 2\) but one is -3"),
        ("ScatterND", [[1, 2], [[2]], [5]], {}, r"must be in \[-2, 2\) but one is 2"),
        ("Pad", [[1, 2], [-2, -1]], {}, "remove more than the extent"),
        ("Pad", [[1, 2], [-2, 1]], {"mode": "edge"}, "which is empty"),
        ("MaxRoiPool", [[[[[1.0]]]], [[1.0, 0, 0, 1, 1]]], {"pooled_shape": [1, 1]}, "1 images"),
    ],
)
def test_a_wrong_feed_is_reported_by_its_node(op, inputs, attributes, message):
    feeds = {f"x{i}": np.array(given) for i, given in enumerate(inputs)}
    with pytest.raises(poolkit.InvalidArgumentError, match=message) as caught:
        run(model_of(op, feeds, **attributes), feeds)
    assert caught.value.node.startswith(f"{op}_0/")


def test_a_vast_fill_is_left_to_the_run():
    model = model_of("ConstantOfShape", {}, {"shape": np.int64([2**25, 2**25])})
    assert poolkit.onnx.load(model)["y"].shape == (2**25,) * 2


def test_gradients_pass_through_pads_and_reductions_but_not_arithmetic():
    graph = poolkit.onnx.load(
        parse("""(float[N, W] x) => (y, z) <int64[4] pads = {0, 1, 0, 0}, int64[1] axes = {1}> {
        wide = Pad<mode = "edge">(x, pads)  y = ReduceMean(wide, axes)  [negate] z = Neg(y) }""")
    )
    dx = poolkit.gradients(graph["y"], graph["x"])
    assert_allclose(poolkit.Session(graph).run(dx, {"x": normal(1, 3)}), [[0.5, 0.25, 0.25]])
    with pytest.raises(poolkit.UnsupportedError, match="negate/"):
        poolkit.gradients(graph["z"], graph["x"])
