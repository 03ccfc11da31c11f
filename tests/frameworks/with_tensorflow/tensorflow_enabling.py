"""What `enable` leaves as it was, in a program that is already running."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import poolkit
from tensorflow_stock import across_enabling, on_stock

v1 = tf.compat.v1


def traced(function):
    return tf.function(function, autograph=False)


def draws():
    """Two draws from each kind of random stream before the `yield`, and two after it."""
    generator = tf.random.Generator.from_seed(1)
    shuffled = tf.data.Dataset.range(50).shuffle(50, seed=3).batch(50)
    with tf.Graph().as_default():
        v1.set_random_seed(4)
        session, node = v1.Session(), tf.random.uniform([50])
    streams = [
        lambda: tf.random.uniform([50]),
        lambda: tf.random.uniform([50], seed=1),
        lambda: tf.random.shuffle(tf.range(50), seed=2),
        traced(lambda: tf.random.uniform([50])),
        traced(lambda: tf.random.normal([50], seed=1)),
        traced(lambda: tf.nn.dropout(tf.ones([50]), 0.5)),
        lambda: generator.uniform([50]),
        lambda: next(iter(shuffled)),
        lambda: session.run(node),
    ]
    first = [[draw() for draw in streams] for _ in range(2)]
    yield
    return np.array(first + [[draw() for draw in streams] for _ in range(2)])


def draws_on_stock():
    tf.random.set_seed(0)
    running = draws()
    next(running)
    with pytest.raises(StopIteration) as end:
        next(running)
    return end.value.value


@pytest.mark.parametrize(
    ("drawn", "stock"), [(across_enabling(draws), on_stock(draws_on_stock))], ids=[""]
)
def test_enabling_changes_no_random_stream(drawn, stock):
    assert_array_equal(drawn(), stock())
    assert (drawn()[:2] != drawn()[2:]).any(axis=-1).all()


def is_on_poolkit(function, *arguments):
    before = poolkit.stats()
    function(*arguments)
    return poolkit.stats() != before


def kernels_chosen():
    """Whether poolkit runs each of several calls, of which some repeat one from before."""

    def pool(x, window=3):
        return tf.nn.max_pool2d(x, window, 3, "SAME")

    x, wider = tf.ones([1, 6, 6, 1]), tf.ones([1, 6, 9, 1])
    function, only_traced = traced(pool), traced(pool).get_concrete_function(x)
    with tf.Graph().as_default():
        session, feed = v1.Session(), v1.placeholder(tf.float32, x.shape)
        fetch, other_fetch = pool(feed), pool(feed)
    feeds = {feed: x.numpy()}
    pool(x), function(x), session.run(fetch, feeds)
    yield
    chosen = {
        "the same eager op": is_on_poolkit(pool, x),
        "an eager op on another shape": is_on_poolkit(pool, wider),
        "an eager op with another window": is_on_poolkit(pool, x, 4),
        "an eager op on another dtype": is_on_poolkit(pool, tf.cast(x, tf.float64)),
        "the same function": is_on_poolkit(function, x),
        "a new trace": is_on_poolkit(function, wider),
        "a trace that had not run": is_on_poolkit(only_traced, x),
        "the same fetches": is_on_poolkit(session.run, fetch, feeds),
        "other fetches": is_on_poolkit(session.run, [fetch, other_fetch], feeds),
    }
    tf.random.set_seed(0)
    return chosen | {
        "the same eager op after set_seed": is_on_poolkit(pool, x),
        "the same function after set_seed": is_on_poolkit(function, x),
        "the same fetches after set_seed": is_on_poolkit(session.run, fetch, feeds),
    }


# It empties the kernel cache, so it has to come after the draws.
@pytest.mark.parametrize("chosen", [across_enabling(kernels_chosen)], ids=[""])
def test_only_what_has_already_run_stays_with_stock(chosen):
    assert {call for call, on_poolkit in chosen().items() if not on_poolkit} == {
        "the same eager op",
        "an eager op on another shape",
        "the same function",
        "the same fetches",
        "the same fetches after set_seed",
    }
