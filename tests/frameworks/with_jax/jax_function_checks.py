"""The functions of `poolkit.jax` under JAX's transformations, on its default device."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import geometry
import poolkit
from jax_support import assert_close, derivatives, normal, run

LAYOUTS = ["NHWC", "NCHW", "HWNC", "CHW", "NCL", "ndhwc"]
IMAGE_LAYOUTS = ["NHWC", "NCHW", "WCNH", "NHW"]
BOX_OPS = {
    "bilinear": ("crop_and_resize", {"extrapolation_value": 0.5}),
    "nearest": ("crop_and_resize", {"method": "nearest"}),
    "avg": ("roi_align", {"aligned": True, "spatial_scale": 7.0}),
    "max": (
        "roi_align",
        {"aligned": False, "spatial_scale": 7, "sampling_ratio": 2, "mode": "max"},
    ),
}


def both(op, *arguments, **options):
    """The op as a function of arrays: that of `poolkit.jax`, and that of `poolkit`."""

    def bound(module, **more):
        return lambda *arrays: getattr(module, op)(*arrays, *arguments, **options, **more)

    return bound(poolkit.jax), bound(poolkit, **{"check": False} if op[0] in "cr" else {})


def shape_in(layout):
    return [{"N": 2, "C": 8, "D": 2, "H": 6}.get(letter, 10) for letter in layout.upper()]


def images_and_boxes(seed, layout, dtype=np.float32):
    boxes, indices = geometry.boxes(np.random.default_rng(seed), 2)
    boxes, indices = boxes.astype(dtype), indices.astype(np.int32)
    indices[1], boxes[2, 0] = -1, np.inf
    return normal(shape_in(layout), seed, dtype), boxes, indices


def assert_derivatives(function, reference, x, direction):
    """Holds forward mode against finite differences of `reference`, and the rest against that."""
    step = 1e-7

    def program(x):
        return derivatives(function, x, direction)

    with jax.enable_x64():
        compiled = jax.jit(program)
        ((y, tangent), (gradient, forward), backward), ahead, behind = jax.device_get(
            [compiled(x + offset * direction) for offset in (0, step, -step)]
        )
    assert_close(y, reference(x), 1e-12)
    change = reference(x + step * direction) - reference(x - step * direction)
    assert_close(tangent, change / (2 * step), 1e-6)
    weights = np.arange(y.size).reshape(y.shape)
    assert_close((gradient * direction).sum(), (2 * y * weights * tangent).sum(), 1e-9)
    assert_close(forward, (ahead[1][0] - behind[1][0]) / (2 * step), 1e-6)
    assert_close(backward, forward, 1e-9)


class FunctionChecks:
    @pytest.mark.parametrize(
        "op", ["depth_to_space", "space_to_depth", "adaptive_avg_pool", "adaptive_max_pool"]
    )
    def test_values_and_vmap_in_every_layout(self, op):
        pools = op.startswith("adaptive")
        pairs = [
            both(op, 3, layout=layout) if pools else both(op, 2, layout=layout, mode=mode)
            for layout, mode in zip(LAYOUTS, ["DCR", "crd"] * 3, strict=True)
        ]
        stacks = [normal((2, 3, *shape_in(layout))) for layout in LAYOUTS]

        def program(*stacks):
            return [
                (ours(stack[0, 0]), jax.vmap(jax.vmap(ours, -1))(jnp.moveaxis(stack, 1, -1)))
                for (ours, _), stack in zip(pairs, stacks, strict=True)
            ]

        results, ran = run(program, *stacks)
        # A run for each mapped index is needed only where the batch is not the first axis.
        assert ran == {op: 2 * len(LAYOUTS) + 5}
        for result, (_, plain), stack in zip(results, pairs, stacks, strict=True):
            expected = np.array([[plain(x) for x in row] for row in stack])
            assert_close(result, (expected[0, 0], expected), 1e-6 if "avg" in op else 0)

    def test_rearranging_any_dtype_and_vectors_of_channels(self):
        ours, plain = both("depth_to_space", 2, layout="NCHW_VECT_C")
        dtypes = ["bool", "uint8", "float8_e4m3fn", "bfloat16", "int32", "complex64"]
        arrays = [(3 * abs(normal((2, 2, 4, 3, 2, 4)))).astype(jnp.dtype(name)) for name in dtypes]
        results, _ = run(lambda *arrays: [jax.vmap(ours)(x) for x in arrays], *arrays)
        assert_close(results, [np.array([plain(x) for x in stack]) for stack in arrays])

    @pytest.mark.parametrize(
        ("op", "size", "layout"),
        [
            ("depth_to_space", 2, "NCHW"),
            ("adaptive_avg_pool", (4, 3), "NHWC"),
            ("adaptive_max_pool", (4, 13), "HCW"),
        ],
    )
    def test_derivatives(self, op, size, layout):
        x, direction = (normal(shape_in(layout), seed, np.float64) for seed in (0, 1))
        assert_derivatives(*both(op, size, layout=layout), x, direction)

    def test_tangent_of_a_maximum_without_64_bit_indices(self):
        ours, plain = both("adaptive_max_pool", 3, layout="NHWC")
        x = normal((2, 2, 7, 5, 3))
        (y, tangent), _ = run(lambda x: jax.jvp(jax.vmap(ours), (x,), (2 * x,)), x)
        assert_close((y, tangent), (np.array([plain(one) for one in x]), 2 * y))

    @pytest.mark.parametrize("kind", BOX_OPS)
    @pytest.mark.parametrize("seed", geometry.seeds(1))
    def test_derivatives_of_box_ops_in_the_images(self, seed, kind):
        op, options = BOX_OPS[kind]
        layout = IMAGE_LAYOUTS[(seed + len(kind)) % 4]
        ours, plain = both(op, (3, 4), layout=layout, **options)
        x, *boxes = images_and_boxes(seed, layout, np.float64)
        direction = normal(x.shape, seed + 1, np.float64)
        assert_derivatives(lambda x: ours(x, *boxes), lambda x: plain(x, *boxes), x, direction)

    @pytest.mark.parametrize("seed", geometry.seeds(2))
    def test_derivatives_of_a_crop_in_images_and_boxes_together(self, seed):
        layout, size = IMAGE_LAYOUTS[(seed + 2) % 4], (1 + 2 * (seed % 2), 4)
        x, boxes, indices = images_and_boxes(seed, layout, np.float64)
        boxes[2, 0] = 0.25

        def of_one_vector(crop):
            return lambda v: crop(v[: x.size].reshape(x.shape), v[x.size :].reshape(-1, 4), indices)

        both_flat = np.concatenate([x.ravel(), boxes.ravel()])
        functions = map(of_one_vector, both("crop_and_resize", size, layout=layout))
        assert_derivatives(*functions, both_flat, normal(both_flat.shape, seed + 1, np.float64))

    def test_a_first_gradient_runs_only_kernels(self):
        x, boxes, indices = images_and_boxes(0, "NHWC")
        pixels, halves = (20 * abs(x)).astype(np.uint8), boxes.astype(np.float16)
        dy = normal((len(boxes), 3, 3, 8))
        crop, _ = both("crop_and_resize", 3, layout="NHWC")
        onnx = {"layout": "NHWC", "aligned": True, "spatial_scale": 7, "mode": "onnx_max"}
        align, _ = both("roi_align", 3, **onnx)

        def program(x, boxes, pixels, halves):
            return (
                jax.vjp(lambda x, boxes: crop(x, boxes, indices), x, boxes)[1](dy),
                jax.vjp(lambda boxes: crop(pixels, boxes, indices), halves)[1](dy),
                jax.vjp(lambda x, boxes: align(x, boxes, indices), x, boxes)[1](dy),
            )

        results, ran = run(program, x, boxes, pixels, halves)
        assert ran == {
            "crop_and_resize_grad_image": 1,
            "crop_and_resize_grad_boxes": 2,
            "roi_align_grad": 1,
        }
        options = {"layout": "NHWC", "check": False}
        of_boxes = functools.partial(poolkit.crop_and_resize_grad_boxes, **options)
        expected = (
            poolkit.crop_and_resize_grad_image(x.shape, dy, boxes, indices, 3, **options),
            of_boxes(x, dy, boxes, indices, 3),
            of_boxes(pixels, dy, halves, indices, 3).astype(np.float16),
            poolkit.roi_align_grad(x, dy, boxes, indices, 3, **onnx, check=False),
            np.zeros_like(boxes),
        )
        assert_close(results, expected, 1e-3)

    @pytest.mark.parametrize("kind", ["bilinear", "max"])
    def test_vmap_of_box_ops(self, kind):
        op, options = BOX_OPS[kind]
        ours, _ = both(op, (2, 3), layout="CNHW", **options)
        x, boxes, indices = images_and_boxes(1, "CNHW")
        stacks = np.stack([x, -x, 2 * x]), np.stack([boxes, boxes / 2, 1 - boxes])
        choices = [(0, 0), (None, 0), (0, None)]

        def crops_and_gradients(x, boxes):
            crops, pull = jax.vjp(lambda x, boxes: ours(x, boxes, indices), x, boxes)
            return crops, pull(crops)

        def chosen(axes, index):
            return [
                stack[0 if axis is None else index]
                for stack, axis in zip(stacks, axes, strict=True)
            ]

        def program():
            return [jax.vmap(crops_and_gradients, axes)(*chosen(axes, ...)) for axes in choices]

        one = jax.jit(crops_and_gradients)
        for result, axes in zip(run(program)[0], choices, strict=True):
            singles = [one(*chosen(axes, index)) for index in range(3)]
            assert_close(result, jax.tree.map(lambda *parts: np.stack(parts), *singles), 1e-5)

    def test_mapped_boxes_share_one_run_on_their_images(self):
        x, boxes, indices = images_and_boxes(0, "NHWC")
        ours, plain = both("crop_and_resize", 3, layout="NHWC")
        crops, ran = run(jax.vmap(lambda box, index: ours(x, box[None], index)[0]), boxes, indices)
        assert ran == {"crop_and_resize": 1}
        assert_close(crops, plain(x, boxes, indices), 1e-6)
        assert not crops[1:3].any()

    def test_empty_tensors(self):
        align, _ = both("roi_align", 2, layout="NHWC", aligned=True)
        largest, _ = both("adaptive_max_pool", 2, layout="NW")

        def program(x, no_elements):
            no_boxes = jax.value_and_grad(lambda x: align(x, [], []).sum())(x)
            return (
                no_boxes,
                jax.jvp(largest, (no_elements,), (no_elements,)),
                jax.vmap(largest)(x[:0, 0]),
            )

        results, _ = run(program, normal((1, 4, 4, 2)), normal((3, 0)))
        zeros = functools.partial(np.zeros, dtype=np.float32)
        expected = zeros(()), zeros((1, 4, 4, 2)), zeros((3, 2)) - np.inf, zeros((3, 2))
        assert_close(results, (*expected, zeros((0, 4, 2))))
