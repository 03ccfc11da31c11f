"""The filters on two worker processes, which talk over loopback."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import poolkit

MEMORY_LIMIT = 320 * 2**20


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {
        "temporary-directory": str(tmp_path_factory.mktemp("dask")),
        # A worker that outgrows its limit fails the test.
        "distributed.scheduler.allowed-failures": 0,
    }
    with (
        pytest.MonkeyPatch.context() as patch,
        dask.config.set(settings),
    ):
        # Dask sets variables here for its workers to inherit, which must not reach later tests.
        for name in dask.config.get("distributed.nanny.pre-spawn-environ"):
            patch.setenv(name, "1")
        patch.setenv("POOLKIT_NUM_THREADS", "8")
        with (
            LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                memory_limit=MEMORY_LIMIT,
                host="127.0.0.1",
                dashboard_address=None,
            ) as cluster,
            Client(cluster) as connected,
        ):
            yield connected


def test_workers_share_the_work_and_start_no_threads(client):
    x = np.random.default_rng(0).integers(0, 4096, (8, 384, 384), np.uint16)
    lazy = da.from_array(x, (3, 200, 384))

    def steps(x):
        cleaned = poolkit.window_filter(x, "median", (1, 3, 3), border="wrap", dtype=x.dtype)
        return poolkit.block_reduce(poolkit.rolling(cleaned, "max", 3, axis=0), "max", 2)

    def foreign_threads():
        import threading  # noqa: PLC0415 - a worker cannot import this module

        return len(os.listdir("/proc/self/task")) - threading.active_count()

    assert set(client.run(poolkit.get_num_threads).values()) == {8}
    before = client.run(foreign_threads)
    assert_array_equal(steps(lazy).compute(), steps(x), strict=True)
    assert client.run(foreign_threads) == before
    assert all(client.run(lambda: poolkit.stats().total()).values())


@pytest.mark.skipif("POOLKIT_TEST_HUGE" not in os.environ, reason="it writes 2 GB")
def test_a_store_far_larger_than_the_workers_memory(client, tmp_path):
    shape, chunks = (1024, 1024, 1024), (32, 256, 256)
    source = zarr.create_array(
        tmp_path / "x.zarr", shape=shape, chunks=chunks, dtype="uint16", compressors=None
    )
    assert source.nbytes > 3 * 2 * MEMORY_LIMIT
    da.random.default_rng(0).integers(0, 2**16, shape, np.uint16, chunks=chunks).store(
        source, lock=False
    )

    def steps(x):
        return poolkit.block_reduce(poolkit.window_filter(x, "max", 3), "min", 2)

    workers = client.run(os.getpid)
    steps(da.from_zarr(source)).to_zarr(tmp_path / "y.zarr")
    assert client.run(os.getpid) == workers
    result = zarr.open_array(tmp_path / "y.zarr")
    assert result.shape == (512, 512, 512)
    # Each of these has an end of the store, and crosses chunks along every axis.
    assert_array_equal(result[:19], steps(source[:40])[:19])
    assert_array_equal(result[-19:], steps(source[-40:])[-19:])
