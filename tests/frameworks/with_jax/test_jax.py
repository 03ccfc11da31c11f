"""poolkit against XLA's windows, on JAX's arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import geometry
import poolkit

jax.config.update("jax_num_cpu_devices", 4)


def problem(seed, dilated):
    """Channels-last, with a window for every tensor axis that sometimes spans channels."""
    data, options = geometry.pooling(seed, dilated)
    x = jnp.asarray(np.moveaxis(data, 1, -1))
    across = 2 if seed % 3 == 0 and x.shape[-1] > 1 else 1
    uneven = [(0, 0), *((amount, 2 * amount) for amount in options["padding"]), (0, 0)]
    return x, {
        "layout": f"N{options['layout'][2:]}C",
        "window": [1, *options["window"], across],
        "strides": [1, *options["strides"], across],
        "dilation": [1, *options["dilation"], 1],
        "padding": ("SAME", "SAME_LOWER", "VALID", uneven)[seed % 4],
    }


def reduce_window(x, start, combine, options):
    window = [options[key] for key in ("window", "strides", "padding")]
    return jax.lax.reduce_window(x, start, combine, *window, window_dilation=options["dilation"])


@pytest.mark.parametrize("seed", range(40))
def test_max_pool_and_its_gradient(seed):
    x, options = problem(seed, dilated=seed % 5 < 2)
    text = str(poolkit.plan("max_pool", x.shape, x.dtype, **options))
    y = reduce_window(x, -np.inf, jax.lax.max, options)
    assert_array_equal(poolkit.max_pool(x, **options), y, text, strict=True)
    if max(options["dilation"]) == 1:  # JAX has no gradient for a dilated maximum.
        dy = geometry.like(y, seed)
        (dx,) = jax.vjp(lambda x: reduce_window(x, -np.inf, jax.lax.max, options), x)[1](dy)
        assert_allclose(poolkit.max_pool_grad(x, dy, **options), dx, atol=1e-5, err_msg=text)


@pytest.mark.parametrize("seed", range(40))
def test_avg_pool_and_its_gradient(seed):
    x, options = problem(seed, dilated=True)
    text = str(poolkit.plan("avg_pool", x.shape, x.dtype, **options))
    counts = jnp.maximum(reduce_window(jnp.ones_like(x), 0.0, jax.lax.add, options), 1)
    y, pull_back = jax.vjp(lambda x: reduce_window(x, 0.0, jax.lax.add, options) / counts, x)
    dy = geometry.like(y, seed)
    assert_allclose(poolkit.avg_pool(x, **options), y, atol=1e-5, err_msg=text)
    assert_allclose(
        poolkit.avg_pool_grad(x.shape, dy, **options), pull_back(dy)[0], atol=1e-5, err_msg=text
    )


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_jax_in_gives_jax_out(dtype):
    x = jnp.arange(8, dtype=dtype).reshape(2, 4)
    y, indices = poolkit.max_pool(x, 2, layout="CW", return_indices=True)
    assert isinstance(y, jax.Array)
    assert isinstance(indices, jax.Array)
    assert (y.dtype, y.tolist(), indices.tolist()) == (dtype, [[1, 3], [5, 7]], [[1, 3], [1, 3]])
    assert poolkit.max_pool(x[:0], 2, layout="CW").shape == (0, 2)


def test_jax_arrays_are_immutable():
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be writable"):
        poolkit.max_pool(jnp.ones(4), 2, layout="W", out=jnp.ones(2))


def pool(x, **options):
    return poolkit.max_pool(x, 2, layout="W", **options)


def test_a_flax_variable_is_an_input_but_no_out():
    c = jnp.zeros(2)
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be writable"):
        pool(jnp.ones(4), out=nnx.Param(c))
    assert c.tolist() == [0, 0]
    assert pool(nnx.Param(jnp.arange(4.0))).tolist() == [1, 3]


@pytest.mark.parametrize(
    "transform", [jax.jit, jax.jacfwd, jax.jacrev, lambda f: lambda x: jax.vmap(f)(x[None])]
)
def test_a_tracer_is_refused(transform):
    with pytest.raises(poolkit.InvalidArgumentError, match="x is traced by JAX"):
        transform(pool)(jnp.ones(4))


@pytest.mark.parametrize("index", range(3))
def test_results_stay_on_the_inputs_device(index):
    device = jax.devices("cpu")[index]
    x = jax.device_put(np.arange(4, dtype=np.float32), device)
    fed = poolkit.Graph().placeholder("float32", [4])
    with jax.default_device(jax.devices("cpu")[1]):
        results = [
            *pool(x, return_indices=True),
            pool(nnx.Param(x)),
            poolkit.where(poolkit.greater(poolkit.gather(x, [0, 1, 0, 2]), 0))[:, 0],
            poolkit.Session(fed.graph).run(pool(fed), {fed: x}),
        ]
    for result in results:
        assert result.devices() == {device}
        assert (result + x[:2]).tolist() == [1, 4]


def test_an_array_on_several_devices_is_refused():
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), "w")
    x = jax.device_put(jnp.ones(4), jax.NamedSharding(mesh, jax.sharding.PartitionSpec("w")))
    with pytest.raises(poolkit.InvalidArgumentError, match="unsharded"):
        pool(x)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_64_bit_integers_are_cut_only_if_they_fit(dtype):
    x = poolkit.Graph().placeholder("float32", [1])
    session, y = poolkit.Session(x.graph), poolkit.cast(x, dtype)
    assert session.run(y, {x: jnp.array([2.0**30])}).tolist() == [2**30]
    with pytest.raises(poolkit.UnsupportedError, match=f"need {dtype}, which is switched off"):
        session.run(y, {x: jnp.array([2.0**32])})
