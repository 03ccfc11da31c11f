"""Programs on four devices."""

import functools
import re

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import poolkit
from jax_function_checks import both, images_and_boxes
from jax_support import assert_close, normal, reduce_window, run, stem, stock

KINDS = [AxisType.Auto, AxisType.Explicit]


def mesh_of(kind, shape=(4,)):
    return jax.make_mesh(shape, ("data", "model")[: len(shape)], axis_types=(kind,) * len(shape))


def run_sharded(mesh, function, *arrays_and_specs):
    """Gives the results, the ops that poolkit ran, and the collectives in the compiled program."""
    arrays = [jax.device_put(x, NamedSharding(mesh, spec)) for x, spec in arrays_and_specs]
    with jax.set_mesh(mesh):
        compiled = jax.jit(function).lower(*arrays).compile()
        before = poolkit.stats()
        results = jax.device_get(compiled(*arrays))
    collectives = re.findall(r" (all-\w+|collective-permute)[\w-]*\(", compiled.as_text())
    return results, poolkit.stats() - before, set(collectives)


def with_derivatives(function):
    def program(x):
        y, pull = jax.vjp(function, x)
        return y, pull(y), jax.jvp(function, (x,), (2 * x,))[1]

    return program


def pools(x):
    return reduce_window(stem(x), "sum", (1, 2, 2, 1), (1, 2, 2, 1))


class ShardingChecks:
    @pytest.mark.parametrize("kind", KINDS)
    @pytest.mark.parametrize(
        ("shape", "spec"), [((4,), P("data")), ((2, 2), P("data", None, None, "model"))]
    )
    def test_windows_gather_no_batch_and_no_channels(self, kind, shape, spec):
        program, x = with_derivatives(pools), normal((8, 12, 12, 6))
        with stock():
            expected, _ = run(program, x)
        results, ran, collectives = run_sharded(mesh_of(kind, shape), program, (x, spec))
        assert not collectives
        assert (ran["select_and_scatter"], ran["max_pool_grad_grad"]) == (4, 4)
        assert_close(results, expected, 1e-6)

    def test_a_program_that_xla_does_not_partition_is_the_bare_call(self):
        x, mesh = normal((8, 12, 12, 6)), mesh_of(AxisType.Auto)
        mapped = jax.shard_map(stem, mesh=mesh, in_specs=P("data"), out_specs=P("data"))
        shards = jax.device_put(x, NamedSharding(mesh, P("data")))
        for function, array in ((stem, x), (mapped, shards)):
            text = jax.jit(function).lower(array).compile().as_text()
            assert 'custom_call_target="poolkit"' in text
            assert not re.search(r" (copy|transpose|fusion)\(", text)

    @pytest.mark.parametrize("kind", KINDS)
    def test_an_axis_with_a_window_may_be_sharded_too(self, kind):
        def unpadded(x):  # JAX cannot pad an axis that is explicitly sharded.
            halving = (1, 2, 2, 1), (1, 2, 2, 1)
            return reduce_window(reduce_window(x, "max", *halving), "sum", *halving)

        program, x = with_derivatives(unpadded), normal((2, 16, 12, 3))
        with stock():
            expected, _ = run(program, x)
        results, ran, _ = run_sharded(mesh_of(kind), program, (x, P(None, "data")))
        assert_close(results, expected, 1e-6)
        assert bool(ran) == (kind == AxisType.Auto)

    @pytest.mark.parametrize(
        ("kind", "spec"),
        [*((kind, P("data")) for kind in KINDS), (AxisType.Explicit, P(None, "data"))],
    )
    def test_the_gradient_of_a_dilated_window(self, kind, spec):
        def pool(x):
            return reduce_window(x, "max", (1, 3, 2), (1, 1, 2), window_dilation=(1, 2, 3))

        program, x = with_derivatives(pool), normal((4, 12, 7))
        results, ran, collectives = run_sharded(mesh_of(kind), program, (x, spec))
        assert_close(results, run(program, x)[0], 1e-6)
        if spec == P("data"):
            assert (ran["select_and_scatter"], collectives) == (4, set())
            mapped = jax.shard_map(program, in_specs=spec, out_specs=spec)
            assert_close(run_sharded(mesh_of(kind), mapped, (x, spec))[0], results)

    @pytest.mark.parametrize("kind", KINDS)
    def test_functions_gather_no_batch(self, kind):
        def network(x):
            x = poolkit.jax.depth_to_space(x, 2, layout="HNWC")
            x = poolkit.jax.adaptive_max_pool(x, 5, layout="HNWC")
            return jax.vmap(lambda x: poolkit.jax.adaptive_avg_pool(x, 2, layout="HWC"), 1)(x)

        program, x = with_derivatives(network), normal((4, 8, 6, 8))
        results, ran, collectives = run_sharded(mesh_of(kind), program, (x, P(None, "data")))
        assert not collectives
        assert ran["adaptive_max_pool_grad"] == 4
        assert_close(results, run(program, x)[0], 1e-6)

    @pytest.mark.parametrize("kind", KINDS)
    def test_mapped_box_ops_gather_nothing(self, kind):
        crop, _ = both("crop_and_resize", 3, layout="NHWC")
        x, boxes = normal((8, 6, 7, 3)), abs(normal((8, 5, 4))) / 2

        def program(x, boxes):
            crops, pull = jax.vjp(jax.vmap(lambda x, boxes: crop(x[None], boxes, 0)), x, boxes)
            return crops, pull(crops)

        arguments = (x, P("data")), (boxes, P("data"))
        results, ran, collectives = run_sharded(mesh_of(kind), program, *arguments)
        assert not collectives
        assert ran["crop_and_resize"] == 8
        assert_close(results, run(program, x, boxes)[0], 1e-6)

    def test_boxes_may_name_images_on_other_devices(self):
        align, plain = both("roi_align", 2, layout="NHWC", aligned=True, spatial_scale=7)
        _, boxes, indices = images_and_boxes(0, "NHWC")
        x, indices = normal((4, 6, 7, 3)), 3 * indices
        program = functools.partial(lambda boxes, x: align(x, boxes, indices), boxes)
        y, _, _ = run_sharded(mesh_of(AxisType.Auto), program, (x, P("data")))
        assert_close(y, plain(x, boxes, indices), 1e-6)
        with pytest.raises(poolkit.UnsupportedError, match="must not be sharded along axis 0"):
            run_sharded(mesh_of(AxisType.Explicit), program, (x, P("data")))

    @pytest.mark.parametrize("kind", KINDS)
    def test_shard_map_adds_up_the_gradients_of_shared_images(self, kind):
        crop, _ = both("crop_and_resize", 4, layout="NHWC")
        x, boxes = normal((1, 6, 7, 3)), abs(normal((8, 4))) / 2

        def network(x, boxes):
            return pools(crop(x, boxes, 0))

        def gradients(function):
            return jax.grad(lambda *arrays: (function(*arrays) ** 2).sum(), (0, 1))

        mapped = jax.shard_map(network, in_specs=(P(), P("data")), out_specs=P("data"))
        arguments = (x, P()), (boxes, P("data"))
        results, ran, collectives = run_sharded(mesh_of(kind), gradients(mapped), *arguments)
        assert collectives == {"all-reduce"}
        assert ran["select_and_scatter"] == 4
        assert_close(results, run(gradients(network), x, boxes)[0], 1e-5)

    def test_pmap(self):
        x = normal((4, 2, 8, 8, 3))
        before = poolkit.stats()
        y = np.asarray(jax.pmap(stem)(x))
        assert poolkit.stats() - before == {"reduce_window": 4}
        assert_close(y, np.array([poolkit.max_pool(one, 3, 2, "same", layout="NHWC") for one in x]))
