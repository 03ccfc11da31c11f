"""Forking programs that answer in stock PyTorch. It is a script, since they need a new process.

Stock pools a single plane on one thread, and poolkit on several. A thread that has once run in
parallel has an OpenMP team, which its forked children inherit without the threads.
"""

import multiprocessing
import os
import signal
from multiprocessing.pool import ThreadPool

import numpy as np
import torch
import torch.nn.functional as F

THREADS = 3
PLANE = torch.from_numpy(np.random.default_rng(0).standard_normal((1, 1, 1024, 1024), np.float32))
MAXIMA = PLANE.numpy().reshape(512, 2, 512, 2).max((1, 3))


def in_child(*steps):
    def run():
        # A child that hangs is killed.
        signal.alarm(60)
        for step in steps:
            step()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    assert child.exitcode == 0, (steps, child.exitcode)


def count_threads():
    return len(os.listdir("/proc/self/task"))


def enable():
    import poolkit.torch  # noqa: PLC0415

    poolkit.torch.enable()


def pool():
    import poolkit  # noqa: PLC0415

    before = poolkit.stats()["max_pool"]
    assert np.array_equal(F.max_pool2d(PLANE, 2)[0, 0], MAXIMA)
    assert np.array_equal(F.max_pool2d(PLANE, 2, return_indices=True)[0][0, 0], MAXIMA)
    assert poolkit.stats()["max_pool"] == before + 2


def pool_on_as_many_threads_as_asked_for():
    for threads in (1, THREADS):
        torch.set_num_threads(threads)
        # PyTorch starts threads for XNNPACK here.
        others = count_threads() - 1
        pool()
        assert (count_threads() - others, torch.get_num_threads()) == (threads, threads)


def pool_misaligned_in_deterministic_mode():
    import poolkit.torch  # noqa: PLC0415

    torch._C._set_deterministic_algorithms(True)
    memory = bytearray(b"?" + PLANE.numpy().tobytes())
    plane = torch.frombuffer(memory, dtype=PLANE.dtype, offset=1).view(PLANE.shape)
    assert np.array_equal(F.max_pool2d(plane, 2)[0, 0], MAXIMA)
    pool()
    assert np.array_equal(poolkit.torch.max_pool(plane, 2, layout="NCHW")[0, 0], MAXIMA)


def run_stock_in_parallel():
    assert np.array_equal(PLANE + PLANE, 2 * PLANE.numpy())


def enable_only_in_a_child():
    run_stock_in_parallel()
    in_child(
        enable,
        pool_on_as_many_threads_as_asked_for,
        pool_misaligned_in_deterministic_mode,
        lambda: in_child(pool),
    )


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    # On another thread, so that the main one has no team until poolkit starts it.
    with ThreadPool(1) as other_thread:
        other_thread.apply(enable_only_in_a_child)
    enable()
    pool()
    in_child(pool_on_as_many_threads_as_asked_for, lambda: in_child(pool))
    pool()
    in_child(run_stock_in_parallel, pool)
    print("answered")
