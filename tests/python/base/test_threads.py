"""Thread counts and the GIL."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import threadpoolctl

import poolkit
from poolkit._base.adapters import load_adapter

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


def output_of(script, **variables):
    others = {key: text for key, text in os.environ.items() if not key.endswith("_NUM_THREADS")}
    return subprocess.check_output([sys.executable, "-c", script], env=others | variables).split()


FIRST_COUNT = "import poolkit; print(poolkit.get_num_threads())"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"POOLKIT_NUM_THREADS": "3", "OMP_NUM_THREADS": "5"}, b"3"),
        ({"OMP_NUM_THREADS": "5,2"}, b"5"),
        ({"POOLKIT_NUM_THREADS": "many", "OMP_NUM_THREADS": "7"}, b"7"),
    ],
)
def test_the_environment_sets_the_first_count(variables, expected):
    assert output_of(FIRST_COUNT, **variables) == [expected]


def test_variables_that_hold_no_count_are_ignored():
    (count,) = output_of(FIRST_COUNT, POOLKIT_NUM_THREADS="many", OMP_NUM_THREADS="0")
    assert [count] == output_of(FIRST_COUNT)
    assert 1 <= int(count) <= len(os.sched_getaffinity(0))


def test_threadpoolctl_sees_and_limits_the_pool():
    poolkit.set_num_threads(3)
    load_adapter("xla")  # Its name starts like the library's, whose functions it also gives.
    (info,) = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "poolkit"]
    assert (info["num_threads"], info["version"]) == (3, poolkit.__version__)
    for limit, api, expected in ((1, None, 1), (2, "poolkit", 2), (1, "blas", 3), (0, None, 3)):
        with threadpoolctl.threadpool_limits(limit, api):
            assert poolkit.get_num_threads() == expected
        assert poolkit.get_num_threads() == 3


@pytest.mark.parametrize("modules", ["poolkit, threadpoolctl", "threadpoolctl, poolkit"])
def test_threadpoolctl_may_be_imported_before_or_after(modules):
    script = f"import {modules}; threadpoolctl.threadpool_limits(1); {FIRST_COUNT}"
    assert output_of(script, POOLKIT_NUM_THREADS="3") == [b"1"]


def test_threadpoolctl_is_not_required():
    script = f"import sys; sys.modules['threadpoolctl'] = None; {FIRST_COUNT}"
    assert output_of(script, POOLKIT_NUM_THREADS="3") == [b"3"]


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
