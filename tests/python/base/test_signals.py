"""Ctrl-C and other signals during a long call."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import poolkit
from command import saved
from endless import assert_ctrl_c_ends, repeated, signals
from poolkit import Graph, NodeError, Session
from poolkit.cli import main

X = np.random.default_rng(0).standard_normal((4, 16, 96, 96), np.float32)
PLANES = repeated((1 << 22, 1024, 1024))


def blur():
    return poolkit.avg_pool(X, 7, 1, "same", layout="NCHW").tobytes()


def pool_planes(out=None):
    return poolkit.max_pool(PLANES, 1024, layout="NHW", out=out)


def run_a_plan():
    return poolkit.plan("avg_pool", PLANES.shape, "float32", layout="NHW", window=1024)(PLANES)


def count_a_condition():
    return poolkit.where(as_strided(np.zeros(1 << 25, bool), (1 << 24, 1 << 24), (1, 1)))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("call", [pool_planes, run_a_plan, count_a_condition])
def test_ctrl_c_ends_a_call_and_no_later_one(call, threads):
    poolkit.set_num_threads(threads)
    expected = blur()
    assert_ctrl_c_ends(call)
    assert blur() == expected


def roi_align(x, count, **options):
    boxes = repeated((count, 4), [0, 0, x.shape[2], x.shape[1]])
    arguments = (boxes, repeated(count, 0, np.int32), 1)
    return partial(poolkit.roi_align, x, *arguments, layout="NHW", aligned=True, **options)


def crop_gradient(op, x, count, size):
    arguments = (repeated((count, 4), [0, 0, 1, 1]), repeated(count, 0, np.int32), size)
    return partial(op, x, repeated((count, size, size)), *arguments, layout="NHW")


VAST = (1, 1 << 19, 1 << 19)
NOISE = np.random.default_rng(0).random((700, 700)) < 0.5
ONE_LONG_TILE = {
    "a bin's mean": roi_align(repeated(VAST), 1),
    "a bin's maximum": roi_align(repeated(VAST), 1, mode="max"),
    "a bin's largest term": roi_align(repeated(VAST), 1, mode="onnx_max"),
    "boxes over one pixel": crop_gradient(
        poolkit.crop_and_resize_grad_image, (1, 2, 2), 4096, 8192
    ),
    "one box's gradient": crop_gradient(
        poolkit.crop_and_resize_grad_boxes, repeated((1, 2, 2)), 1, 1 << 19
    ),
    "a window's maximum": partial(poolkit.global_max_pool, repeated(VAST), layout="NHW"),
    "a window's mean": partial(poolkit.avg_pool, repeated(VAST), VAST[1:], layout="NHW"),
    "a window's norm": partial(poolkit.lp_pool, repeated(VAST), 2, VAST[1:], layout="NHW"),
    "a window's argmax": partial(
        poolkit.max_pool, repeated(VAST), VAST[1:], layout="NHW", return_indices=True
    ),
    "a window read in place": partial(
        poolkit.global_max_pool, np.broadcast_to(X[0, 0, 0], (1 << 38, 96)), layout="WC"
    ),
    **{
        f"a block's {reducer}": partial(poolkit.block_reduce, repeated(VAST), reducer, VAST)
        for reducer in ("max", "sum", "var", "count", "median", "mode")
    },
    **{
        f"a footprint's {reducer}": partial(
            poolkit.window_filter, repeated((4096, 4096)), reducer, footprint=NOISE
        )
        for reducer in ("min", "mean", "median", "mode")
    },
    "a plane to unpool": partial(
        poolkit.max_unpool, repeated(VAST), repeated(VAST, 0, np.int32), 2, layout="NHW"
    ),
}


@pytest.mark.parametrize("name", ONE_LONG_TILE)
def test_ctrl_c_ends_a_long_tile(name):
    assert_ctrl_c_ends(ONE_LONG_TILE[name])


def call_with_a_long_tile_for_a_worker():
    """The caller takes the first box, and is then left waiting."""
    boxes = np.float32([[0, 0, 2048, 2048], [0, 0, *VAST[1:]]])
    poolkit.roi_align(repeated(VAST), boxes, [0, 0], 1, layout="NHW", aligned=True)


def test_ctrl_c_ends_the_wait_for_a_worker():
    poolkit.set_num_threads(2)
    assert_ctrl_c_ends(call_with_a_long_tile_for_a_worker)


def test_nothing_writes_to_the_output_afterwards():
    poolkit.set_num_threads(3)
    out = np.zeros((len(PLANES), 1, 1), np.float32)
    assert_ctrl_c_ends(partial(pool_planes, out))
    out[:] = 7
    blur()
    assert (out == 7).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_handler_may_call_poolkit_and_return_or_raise_its_own_error(threads):
    poolkit.set_num_threads(threads)
    expected = blur()
    results = []

    def handler(*_):
        results.append(blur())
        if len(results) == 2:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_PROF, 0.01)

    with pytest.raises(TimeoutError), signals(handler):
        pool_planes()
    assert results == [expected] * 2


def test_a_handlers_own_call_can_be_interrupted():
    def handler(*_):
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_PROF, 0.01)
        pool_planes()

    with pytest.raises(KeyboardInterrupt), signals(handler):
        pool_planes()


def test_a_handler_does_not_hide_an_overflow_from_the_kernel():
    """NumPy clears the processor's flags, and only the first plane's sum overflows."""
    poolkit.set_num_threads(1)
    means = np.ones((1 << 10, 1, 1), np.float32)
    means[0] = 2.0**127
    x = np.broadcast_to(means, (len(means), 512, 512))
    with signals(lambda *_: means / 2, interval=0.01):
        assert (poolkit.avg_pool(x, 512, layout="NHW") == means).all()


def test_ctrl_c_ends_a_call_in_the_child_of_a_fork_from_another_thread():
    def fork():
        if (child := os.fork()) == 0:
            try:
                signal.signal(signal.SIGPROF, lambda *_: os._exit(0))
                signal.alarm(300)
                signal.setitimer(signal.ITIMER_PROF, 0.04)
                pool_planes()
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1]

    with ThreadPoolExecutor(1) as other:
        assert other.submit(fork).result() == 0


def endless_node(graph):
    """Its windows overlap, so that a small input makes much work."""
    x = graph.constant(np.ones((1, 2048, 2048), np.float32))
    boxes = np.tile(np.float32([0, 0, 2048, 2048]), (1 << 16, 1))
    indices = np.zeros(len(boxes), np.int32)
    return poolkit.roi_align(x, boxes, indices, 1, layout="NHW", aligned=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_run_and_no_other(threads):
    poolkit.set_num_threads(threads)
    g = Graph()
    x = g.placeholder(X.dtype, X.shape)
    blurred = poolkit.avg_pool(x, 7, 1, "same", layout="NCHW")
    session = Session(g, rewrite=False)
    endless = [endless_node(g), endless_node(g), blurred]
    is_over = threading.Event()

    def other_runs():
        results = set()
        while not (is_over.is_set() and results):
            results |= {session.run(blurred, {x: X}).tobytes(), blur()}
        return results

    with ThreadPoolExecutor(1) as other:
        results = other.submit(other_runs)
        try:
            assert_ctrl_c_ends(partial(session.run, endless, {x: X}))
        finally:
            is_over.set()
    assert results.result() == {session.run(blurred, {x: X}).tobytes()}


def test_ctrl_c_ends_a_long_chain_of_short_nodes():
    g = Graph()
    y = x = g.placeholder("uint8", (1, 4, 4096, 2048))
    for _ in range(2000):
        y = poolkit.depth_to_space(poolkit.space_to_depth(y, 2, layout="NCHW"), 2, layout="NCHW")
    reached = []
    y = g.user_node(lambda a: reached.append(True) or a, y)
    session = Session(g, rewrite=False)
    assert_ctrl_c_ends(partial(session.run, y, {x: np.zeros(x.shape, np.uint8)}))
    assert not reached


def side_by_side(on_main_thread, on_worker):
    """A run of two user's nodes, which meet before either does its part."""
    meeting = threading.Barrier(2)

    def node(a):
        meeting.wait()
        (on_main_thread if threading.current_thread() is threading.main_thread() else on_worker)()
        return a

    g = Graph()
    nodes = [g.user_node(node, g.constant(X[0, 0])) for _ in range(2)]
    return partial(Session(g, inter_op_threads=2).run, nodes)


def idle():
    while True:
        time.sleep(0.001)


@pytest.mark.parametrize("on_main_thread", [int, idle, pool_planes])
def test_ctrl_c_ends_a_call_that_a_users_node_makes_on_a_worker(on_main_thread):
    assert_ctrl_c_ends(side_by_side(on_main_thread, pool_planes))


def test_a_run_that_fails_inside_a_users_node_does_not_end_the_outer_run():
    results = []

    def fail_and_go_on():
        g = Graph()
        nodes = [g.user_node(lambda a: a[99], g.constant(X[0, 0])) for _ in range(2)]
        with pytest.raises(NodeError):
            Session(g, inter_op_threads=2).run(nodes)
        results.append(blur())

    side_by_side(fail_and_go_on, fail_and_go_on)()
    assert results == [blur()] * 2


def test_ctrl_c_ends_the_command_and_leaves_no_file(empty_folder):
    boxes = np.tile(np.float32([0, 0, 1024, 1024]), (1 << 18, 1))
    files = saved(x=np.ones((1, 1024, 1024), np.float32), boxes=boxes, i=np.zeros(len(boxes), int))
    problem = "roi_align layout=NHW output_size=1 aligned=true"
    with signals(signal.default_int_handler):
        assert main(["run", problem, *files, "-o", "out.npy"]) == 130
    assert sorted(os.listdir()) == sorted(files)
