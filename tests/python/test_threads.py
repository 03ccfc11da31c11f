"""Thread counts and the GIL."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import poolkit

X = np.random.default_rng(0).standard_normal((4, 16, 96, 96), np.float32)


def blur():
    return poolkit.avg_pool(X, 7, 1, "same", layout="NCHW").tobytes()


def test_any_thread_count_gives_the_same_bits():
    results = set()
    for threads in (1, 2, 5, 2**31 - 1):
        poolkit.set_num_threads(threads)
        assert poolkit.get_num_threads() == threads
        results.add(blur())
    assert len(results) == 1


@pytest.mark.parametrize("threads", [0, -1, 2**31, 2**70, 1.5, None])
def test_bad_thread_counts(threads):
    before = poolkit.get_num_threads()
    with pytest.raises(poolkit.InvalidArgumentError, match="set_num_threads: thread count"):
        poolkit.set_num_threads(threads)
    assert poolkit.get_num_threads() == before


@pytest.mark.parametrize(("value", "expected"), [("3", 3), ("many", len(os.sched_getaffinity(0)))])
def test_the_environment_sets_the_first_count(value, expected):
    command = [sys.executable, "-c", "import poolkit; print(poolkit.get_num_threads())"]
    assert (
        int(subprocess.check_output(command, env={**os.environ, "POOLKIT_NUM_THREADS": value}))
        == expected
    )


def test_calls_from_many_threads():
    poolkit.set_num_threads(3)
    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(lambda _: blur(), range(24))) == {blur()}


def run_of_a_plan():
    plan = poolkit.plan("avg_pool", X.shape, X.dtype, layout="NCHW", window=7, strides=1)
    return partial(plan, X, out=plan(X))


def run_of_a_session():
    x = poolkit.Graph().placeholder(X.dtype, X.shape)
    return partial(poolkit.Session(x.graph).run, poolkit.avg_pool(x, 7, 1, layout="NCHW"), {x: X})


@pytest.mark.parametrize("prepare", [run_of_a_plan, run_of_a_session])
def test_the_gil_is_released(prepare):
    """With switching put off, the other thread can only run if an op lets go of the GIL."""
    run = prepare()
    gate = threading.Lock()
    gate.acquire()
    passed = []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other = threading.Thread(target=lambda: passed.append(gate.acquire()))
        other.start()
        gate.release()
        for _ in range(5000):
            run()
            if passed:
                break
        ran_meanwhile = bool(passed)
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert ran_meanwhile
