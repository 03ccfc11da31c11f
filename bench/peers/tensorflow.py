"""TensorFlow's `CropAndResize`, and graphs. It is channels-last, so it is given such data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

import poolkit
from box_cases import BoxCase
from cases import Array, Route
from graph_cases import GraphCase, PeaksCase, TinyPoolCase

tf.config.threading.set_intra_op_parallelism_threads(poolkit.get_num_threads())
tf.config.threading.set_inter_op_parallelism_threads(1)


def version() -> str:
    return str(tf.__version__)


def _crop(case: BoxCase) -> Route:
    tensors = {
        "image": tf.constant(np.moveaxis(case.channels_first(case.x), 1, -1)),
        "boxes": tf.constant(case.boxes),
        "box_ind": tf.constant(case.box_indices, tf.int32),
        "crop_size": tf.constant(case.size),
    }

    def run() -> Any:
        return tf.raw_ops.CropAndResize(**tensors, method=case.method)

    return Route(run, lambda: case.from_channels_first(np.moveaxis(run().numpy(), -1, 1)))


def _session_runs(build: Callable[[Any], Any], array: Array) -> list[Callable[[], Any]]:
    """`Session.run` with one thread for its nodes, and on the calling thread."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(array.dtype, (None, *array.shape[1:]))
        result = build(x)

    def runner(inter_op_threads: int) -> Callable[[], Any]:
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=1, inter_op_parallelism_threads=inter_op_threads
        )
        session = tf.compat.v1.Session(graph=graph, config=config)
        return lambda: session.run(result, {x: array})

    return [runner(1), runner(-1)]


def _peaks(case: PeaksCase, channels_last: bool) -> list[Route]:
    """Channels-first planes are pooled as pictures of one channel."""
    array = np.ascontiguousarray(np.moveaxis(case.x, 1, -1)) if channels_last else case.x
    tensor = tf.constant(array)

    def mask(x: Any) -> Any:
        pictures = x if channels_last else tf.reshape(x, (-1, *array.shape[2:], 1))
        top = tf.nn.max_pool2d(pictures, case.window, 1, "SAME")
        is_top = tf.equal(top if channels_last else tf.reshape(top, tf.shape(x)), x)
        return is_top if case.threshold is None else tf.logical_and(is_top, x > case.threshold)

    def find(x: Any) -> Any:
        return tf.where(mask(x))

    def route(run: Callable[[], Any]) -> Route:
        def result() -> Array:
            rows = np.asarray(run())
            return np.unique(rows[:, [0, 3, 1, 2]], axis=0) if channels_last else rows

        return Route(run, result)

    traced = tf.function(find).get_concrete_function(tensor)
    fused = tf.function(mask, jit_compile=True).get_concrete_function(tensor)
    runs = [lambda: find(tensor), lambda: traced(tensor), lambda: tf.where(fused(tensor))]
    return list(map(route, runs + _session_runs(find, array)))


def _tiny(case: GraphCase, x: Any) -> Any:
    if isinstance(case, TinyPoolCase):
        return tf.nn.max_pool2d(x, case.window, 1, "SAME")
    return tf.where(tf.equal(x, 1))


def routes(case: BoxCase | GraphCase) -> list[Route]:
    if isinstance(case, BoxCase):
        return [_crop(case)]
    if isinstance(case, PeaksCase):
        return _peaks(case, channels_last=False) + _peaks(case, channels_last=True)
    return list(map(Route.allocating, _session_runs(lambda x: _tiny(case, x), case.x)))
