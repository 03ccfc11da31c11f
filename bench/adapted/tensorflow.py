"""TensorFlow's pools and rearrangements inside `tf.function`, and a small Keras network.

The processor decides whether stock uses oneDNN, unless TF_ENABLE_ONEDNN_OPTS is set.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import test_util

import poolkit.tensorflow
from cases import Route
from layer_cases import LayerCase

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)


def version() -> str:
    return f"{tf.__version__} (oneDNN {'on' if test_util.IsMklEnabled() else 'off'})"


def enable() -> None:
    poolkit.tensorflow.enable()


def _pool(case: LayerCase) -> Callable[[Any], Any] | None:
    extents = case.spatial(case.plan.input_shape)
    outputs = case.spatial(case.plan.forward_shape)
    same = [
        (-(-extent // stride), max((count - 1) * stride + window - extent, 0) // 2)
        for extent, count, window, stride in zip(
            extents, outputs, case.window, case.strides, strict=True
        )
    ]
    padding: Any
    if not any(case.padding):
        padding = "VALID"
    elif same == list(zip(outputs, case.padding, strict=True)):
        padding = "SAME"
    elif case.rank == 2 and not case.averages:
        padding = [[0, 0], [0, 0]]
        start = 1 if case.channels_last else 2
        padding[start:start] = [[amount, amount] for amount in case.padding]
    else:
        return None
    pool = tf.nn.avg_pool if case.averages else tf.nn.max_pool
    return lambda x: pool(x, case.window, case.strides, padding, case.layout)


def _forward(case: LayerCase) -> Callable[[Any], Any] | None:
    """None if TensorFlow has no op for the case."""
    if not case.block:
        return _pool(case) if case.window else None
    if case.mode != "DCR":
        return None
    return lambda x: getattr(tf.nn, case.op)(x, case.block, data_format=case.layout)


def layer(case: LayerCase) -> Route | None:
    """A maximum's gradient includes its forward op, where oneDNN finds the argmax."""
    if (forward := _forward(case)) is None:
        return None

    def backward(x: Any, dy: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = forward(x)
        return tape.gradient(y, x, dy)

    tensors = [tf.constant(array) for array in ([case.x, case.dy] if case.backward else [case.x])]
    function = tf.function(backward if case.backward else forward, autograph=False)
    traced = function.get_concrete_function(*tensors)
    try:
        traced(*tensors)
    except tf.errors.OpError:
        # Stock has channels-first kernels only where oneDNN steps in.
        if case.channels_last:
            raise
        return None
    return Route.allocating(lambda: traced(*tensors))


def _network() -> tuple[Any, Any, Any]:
    """A classifier for small pictures, with a batch and its labels."""
    tf.keras.utils.set_random_seed(0)
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            tf.keras.Input((64, 64, 3)),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.MaxPooling2D(3, 2, "same"),
            layers.Conv2D(64, 3, padding="same", activation="relu"),
            layers.MaxPooling2D(2),
            layers.Conv2D(64, 3, padding="same", activation="relu"),
            layers.AveragePooling2D(2),
            layers.Flatten(),
            layers.Dense(10),
        ]
    )
    random = np.random.default_rng(0)
    pictures = random.random((32, 64, 64, 3), np.float32)
    return model, tf.constant(pictures), tf.constant(random.integers(0, 10, 32))


def _inference() -> Route:
    model, pictures, _ = _network()
    return Route.allocating(lambda: model.predict_on_batch(pictures))


def _training() -> Route:
    model, pictures, labels = _network()
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(tf.keras.optimizers.SGD(0.01), loss)

    def step() -> Any:
        return model.train_on_batch(pictures, labels)

    def logits_after_a_step() -> Any:
        step()
        return model.predict_on_batch(pictures)

    return Route(step, logits_after_a_step)


MODELS = {
    "Keras classifier, inference on 32 pictures": _inference,
    "Keras classifier, training step on 32 pictures": _training,
}
