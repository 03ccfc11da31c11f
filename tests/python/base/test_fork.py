"""A forked child gets right results and does not hang, whatever its parent's threads were doing."""

import contextlib
import itertools
import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit
from poolkit._cuda import holds

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

FORK = multiprocessing.get_context("fork")
FORKS_FOR_EACH_ACTIVITY = 10
SECONDS_FOR_A_CHILD = 20
# Large enough for several threads.
X = np.random.default_rng(0).standard_normal((8, 128, 256), np.float32)


def pool(x, window=2):
    return poolkit.max_pool(x, (1, window), layout="CHW")


def check_pooled(y, x, window=2):
    assert_array_equal(y, np.maximum.reduce([x[..., i::window] for i in range(window)]))


class Work:
    """Each method is one activity, checks its results, and shares this state with other threads."""

    def __init__(self):
        poolkit.set_num_threads(3)
        self.plan = poolkit.plan("max_pool", X.shape, X.dtype, layout="CHW", window=(1, 2))
        self.graph = poolkit.Graph()
        self.x = self.graph.placeholder(X.dtype, [None] * 3, "x")
        self.branches = [pool(pool(self.x, window), 2) for window in (1, 2, 4)]
        self.copies = [self.graph.user_node(np.copy, branch) for branch in self.branches]
        self.session = poolkit.Session(self.graph, inter_op_threads=3, cache_size=4)
        self.own_pool = poolkit.Session(self.graph, inter_op_threads=3, intra_op_threads=2)
        self.turns = itertools.count()

    def small(self):
        """Of more shapes than a cache holds."""
        return X[:1, :1, :8].repeat(1 + next(self.turns) % 300, 1)

    def check_run(self, session, fetches, x):
        for y, window in zip(session.run(fetches, {"x": x}), (2, 4, 8), strict=True):
            check_pooled(y, x, window)

    def ops(self):
        check_pooled(pool(X), X)

    def plans(self):
        check_pooled(self.plan(X), X)

    def plan_cache(self):
        x = self.small()
        check_pooled(pool(x), x)

    def graph_building(self):
        x = self.small()
        check_pooled(poolkit.Session(self.graph).run(pool(self.x[:, ::-1]), {"x": x}), x[:, ::-1])

    def compiling(self):
        self.check_run(self.session, self.branches, self.small())

    def running(self):
        self.check_run(self.session, self.branches, X)

    def running_on_its_own_pool(self):
        self.check_run(self.own_pool, self.branches, X)

    def user_nodes(self):
        self.check_run(self.session, self.copies, self.small())

    def everything(self):
        for activity in ACTIVITIES:
            activity(self)


ACTIVITIES = [
    *(Work.ops, Work.plans, Work.plan_cache, Work.graph_building, Work.compiling),
    *(Work.running, Work.running_on_its_own_pool, Work.user_nodes),
]


def in_a_child(function):
    child = FORK.Process(target=function)
    child.start()
    child.join(SECONDS_FOR_A_CHILD)
    code = child.exitcode
    child.kill()
    assert code == 0, "The child hung." if code is None else "The child failed."


@contextlib.contextmanager
def meanwhile(activity, threads=2):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            activity()

    with ThreadPoolExecutor(threads) as others:
        loops = [others.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            stop.set()
    for loop in loops:
        loop.result()


def test_a_pool_of_workers_after_the_parent_has_used_threads():
    Work().everything()
    with FORK.Pool(2) as children:
        for result in [children.apply_async(pool, [X]) for _ in range(6)]:
            check_pooled(result.get(SECONDS_FOR_A_CHILD), X)


@pytest.mark.parametrize("activity", ACTIVITIES, ids=lambda activity: activity.__name__)
def test_a_fork_while_other_threads_work(activity):
    work = Work()
    with meanwhile(lambda: activity(work)):
        in_a_child(work.everything)
        for _ in range(FORKS_FOR_EACH_ACTIVITY - 1):
            in_a_child(lambda: activity(work))


def test_a_fork_while_other_threads_are_mostly_under_a_sessions_locks():
    """Tiny runs and statistics spend the largest share of their time there."""
    work = Work()
    feeds = {"x": work.small()}

    def hammer():
        work.session.run(work.branches, feeds)
        work.session.statistics()

    with meanwhile(hammer, threads=4):
        for _ in range(100):
            in_a_child(work.compiling)


def test_nested_forks():
    work = Work()

    def descend(depth):
        work.everything()
        if depth:
            with meanwhile(work.running):
                in_a_child(lambda: descend(depth - 1))
            work.everything()

    descend(3)


def test_a_child_can_close_its_parents_sessions():
    work = Work()

    def close():
        work.session.close()
        work.own_pool.close()
        work.ops()

    work.everything()
    with meanwhile(work.everything):
        in_a_child(close)


def test_a_fork_while_a_thread_lets_go_of_cuda_tensors():
    inside, forked = threading.Event(), threading.Event()

    class SlowEvent:
        """The thread that asks holds the lock until the fork is over."""

        def has_passed(self):
            inside.set()
            return forked.wait()

    holds.hold(SlowEvent(), X)
    try:
        assert inside.wait(SECONDS_FOR_A_CHILD)
        in_a_child(poolkit.release_inputs)
    finally:
        forked.set()


def test_no_call_imports_a_module_whose_lock_a_fork_could_catch():
    script = """
import sys, poolkit
before = set(sys.modules)
x = poolkit.Graph().placeholder("float32", [4])
poolkit.Session(x.graph).run(poolkit.max_pool(x[1:], 2, layout="W"), {x: [1, 2, 3, 4]})
print(*set(sys.modules) - before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
