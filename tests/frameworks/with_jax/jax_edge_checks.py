"""Switching, falling back, errors and threads."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.interpreters import mlir

import poolkit
from jax_support import assert_close, compare_with_stock, normal, reduce_window, run, stem, stock
from poolkit.jax import _runtime

HERE = Path(__file__).parent
IMAGES = normal((2, 6, 6, 4))
BOXES = np.float32([[0, 0, 1, 1]])


def lowered_for(platform, function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=(platform,)).as_text()


def crop(x=IMAGES, boxes=BOXES, indices=0, size=2):
    return poolkit.jax.crop_and_resize(x, boxes, indices, size, layout="NHWC")


class EdgeChecks:
    def test_switching_reaches_functions_that_are_compiled_already(self):
        gradient = jax.grad(
            lambda x: reduce_window(stem(x), "sum", (1, 2, 2, 1), (1, 2, 2, 1)).sum()
        )
        with stock():
            original = lowered_for("cpu", gradient, IMAGES)
            assert not run(stem, IMAGES)[1]
        poolkit.jax.enable()
        assert run(stem, IMAGES)[1] == {"reduce_window": 1}
        assert lowered_for("cpu", gradient, IMAGES) != original
        poolkit.jax.enable(cuda=True)
        poolkit.jax.disable()
        poolkit.jax.disable()
        assert lowered_for("cpu", gradient, IMAGES) == original
        assert "stablehlo.pad" in original
        assert run(crop, IMAGES)[1] == {"crop_and_resize": 1}

    def test_what_stays_with_xla(self):
        def program(x):
            window = (2, 2), (1, 1), "VALID"

            def dilated(x):
                return reduce_window(x, "max", *window, base_dilation=(2, 1))

            return (
                reduce_window(x * 1j, "sum", *window),
                reduce_window(x.astype(jnp.float8_e5m2), "max", *window),
                reduce_window(x.astype(jnp.int32), "sum", (2, 2), (2**31, 1)),
                reduce_window(jnp.resize(x, (2,) * 9), "max", (2,) + (1,) * 8, (1,) * 9),
                reduce_window(x, "max", (1, 5), (1, 5)),
                lax.reduce_window(x, 1.0, lax.mul, *window),
                lax.reduce_window(x, 0.0, lax.max, *window),
                jax.jvp(dilated, (x,), (x,))[1],
                (jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True), lax.cummin(x, 1)),
            )

        assert not compare_with_stock(program, normal((4, 5)))

    def test_an_exported_program_needs_no_poolkit(self):
        def gradient(x):
            return jax.grad(lambda x: reduce_window(stem(x), "sum", (1, 2, 2, 1), (1,) * 4).sum())(
                x
            )

        for shape in (IMAGES.shape, export.symbolic_shape("n, 6, 6, 4")):
            exported = export.export(jax.jit(gradient))(jax.ShapeDtypeStruct(shape, np.float32))
            result, ran = run(exported.call, IMAGES)
            assert not ran
            assert_close(result, run(gradient, IMAGES)[0])

    @pytest.mark.parametrize("reason", ["", "cuda:0 is not available"])
    def test_lowering_for_other_platforms(self, monkeypatch, reason):
        monkeypatch.setattr(_runtime, "why_not_cuda", lambda: reason)
        poolkit.jax.enable(cuda=True)
        assert ("@poolkit" in lowered_for("cuda", stem, IMAGES)) == (not reason)
        assert "@poolkit" not in lowered_for("tpu", stem, IMAGES)
        with pytest.raises(poolkit.UnsupportedError, match="must be cpu or cuda but is tpu"):
            lowered_for("tpu", crop, IMAGES)
        if reason:
            with pytest.raises(poolkit.DeviceError, match=f"crop_and_resize: {reason}"):
                lowered_for("cuda", crop, IMAGES)

    def test_cuda_is_left_to_xla_by_default(self, monkeypatch):
        monkeypatch.setattr(_runtime, "why_not_cuda", lambda: "")
        poolkit.jax.enable(cuda=True)
        poolkit.jax.enable()
        assert "@poolkit" not in lowered_for("cuda", stem, IMAGES)
        assert "@poolkit" in lowered_for("cpu", stem, IMAGES)

    @pytest.mark.parametrize(("window", "strides"), [((0,), (1,)), ((2,), (0,)), ((2,), (-1,))])
    def test_a_zero_window_or_stride_is_an_error_while_tracing(self, window, strides):
        def scatter(x):
            geometry = {
                "window_dimensions": window,
                "window_strides": strides,
                "padding": ((0, 0),),
            }
            return lax.select_and_scatter_add_p.bind(x, x, select_prim=lax.ge_p, **geometry)

        pools = [lambda x, r=r: reduce_window(x, r, window, strides) for r in ("max", "min", "sum")]
        for function in (scatter, *pools):
            with pytest.raises(TypeError, match="must have every element be strictly positive"):
                jax.eval_shape(function, normal(4))

    @pytest.mark.parametrize(
        ("function", "message"),
        [
            (lambda x: poolkit.jax.depth_to_space(x, 0, layout="NHWC"), "block must be positive"),
            (lambda x: poolkit.jax.space_to_depth(x, 4, layout="NHWC"), "space_to_depth: .*4"),
            (lambda x: poolkit.jax.adaptive_avg_pool(x, 2, layout="NHW"), "layout"),
            (lambda x: poolkit.jax.adaptive_max_pool(x, -1, layout="NHWC"), "output_size"),
            (lambda x: crop(x, size=0), "crop_size"),
            (lambda x: crop(x, boxes=BOXES[0]), "boxes"),
            (lambda x: crop(x, boxes=np.float32(0)), "boxes"),
            (lambda x: crop(x, boxes=np.int32(BOXES)), "boxes must be of a floating type"),
            (lambda x: crop(x, indices=[0, 1]), r"box_indices must have the shape \[1\]"),
            (lambda x: crop(x, indices=[0.0]), "box_indices must be int32 or int64"),
        ],
    )
    def test_bad_arguments_are_errors_while_tracing(self, function, message):
        with pytest.raises(poolkit.InvalidArgumentError, match=message):
            jax.eval_shape(function, IMAGES)

    def test_what_the_functions_lack_is_a_clear_error(self):
        def largest(x):
            return poolkit.jax.roi_align(x, BOXES, 0, 2, layout="NHWC", aligned=True, mode="max")

        with pytest.raises(poolkit.UnsupportedError, match="forward-mode"):
            lowered_for("cpu", lambda x: jax.jvp(largest, (x,), (x,)), IMAGES)
        with pytest.raises(poolkit.UnsupportedError, match="dtype"):
            jax.eval_shape(lambda x: crop(x * 1j), IMAGES)
        for dtype in (jnp.int4, jax.eval_shape(jax.random.key, 0).dtype):
            x = jax.ShapeDtypeStruct((4, 2), dtype)
            with pytest.raises(poolkit.UnsupportedError, match="whole bytes"):
                jax.eval_shape(lambda x: poolkit.jax.depth_to_space(x, 2, layout="CW"), x)

    def test_eager_calls_take_lists_and_numpy_arrays(self):
        expected = poolkit.crop_and_resize(IMAGES, [[0, 0, 1, 1]], [1], [2, 3], layout="NHWC")
        with jax.disable_jit():
            crops = crop(IMAGES, [[0, 0, 1, 1]], [1], np.array([2, 3]))
        assert isinstance(crops, jax.Array)
        assert_close(crops, expected)

    @pytest.mark.parametrize(
        ("attributes", "message"),
        [
            (
                {"problem": "max_pool layout=NHWC window=0"},
                "window for dimension 1 must be positive",
            ),
            ({"problem": "max_pool layout=NHWC window=2"}, "shape"),
            ({"problem": "roi_align layout=NHWC output_size=2 aligned=true"}, "boxes"),
            ({"problem": 1}, "no attribute problem of that type"),
            ({"looped": np.int64(5)}, "more axes than a buffer has"),
            ({"order": np.int64([0, 1, 2, 7])}, "names each axis once"),
        ],
    )
    def test_a_handler_reports_a_bad_call_and_recovers(self, attributes, message):
        call = jax.ffi.ffi_call("poolkit", jax.ShapeDtypeStruct(IMAGES.shape, np.float32))
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=message):
            np.asarray(call(IMAGES, **attributes))
        assert_close(np.asarray(call(IMAGES, problem="max_pool layout=NHWC window=1")), IMAGES)

    def test_a_nan_among_the_options_compiles_once(self, caplog):
        def outside():
            nan = float("nan")
            return poolkit.jax.crop_and_resize(
                IMAGES, BOXES + 2, 0, 2, layout="NHWC", extrapolation_value=nan
            )

        outside()
        with jax.log_compiles():
            result = outside()
        assert not caplog.records
        assert np.isnan(result).all()

    def test_calls_that_share_xlas_threads(self):
        """Each is large enough to ask for helpers, while the others occupy those."""
        arrays = [normal((2, 64, 64, 64), seed) for seed in range(4)]
        program = jax.jit(lambda arrays: [stem(x) for x in arrays])
        expected = [poolkit.max_pool(x, 3, 2, "same", layout="NHWC") for x in arrays]
        before = poolkit.stats()
        with ThreadPoolExecutor(4) as threads:
            for results in threads.map(lambda _: jax.device_get(program(arrays)), range(16)):
                assert_close(results, expected)
        assert poolkit.stats() - before == {"reduce_window": 64}

    def test_a_release_that_cannot_be_served_is_an_error_from_enable(self, monkeypatch):
        poolkit.jax.disable()
        with monkeypatch.context() as patch:
            patch.setattr(jax, "__version__", "0.6.2")
            with pytest.raises(poolkit.UnsupportedError, match=r"JAX 0\.6\.2: it needs 0\.10 or"):
                poolkit.jax.enable()
        with monkeypatch.context() as patch:
            patch.delattr(mlir, "_lowerings")
            with pytest.raises(poolkit.UnsupportedError, match="rules for reduce_window have"):
                poolkit.jax.enable()
        assert not run(stem, IMAGES)[1]

    def test_the_adapters_declarations_agree_with_xlas_header(self):
        """It covers what only a GPU would otherwise show: the calls for the stream and device."""
        folders = [f"-I{HERE.parents[2] / 'adapters'}", "-isystem", jax.ffi.include_dir()]
        compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", *folders]
        subprocess.run([*compiler, HERE / "jax_ffi_layout.cc"], check=True)
