"""TensorFlow's programs.

The processor decides whether stock uses oneDNN, unless TF_ENABLE_ONEDNN_OPTS is set.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import test_util

import poolkit.tensorflow
from adapted import Program
from cases import Route

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)


def version() -> str:
    return f"{tf.__version__} (oneDNN {'on' if test_util.IsMklEnabled() else 'off'})"


def enable() -> None:
    poolkit.tensorflow.enable()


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


MODES = ("Graph",)
PROGRAMS = {
    "Keras classifier, inference on 32 pictures": Program(lambda _: _inference()),
    "Keras classifier, training step on 32 pictures": Program(lambda _: _training()),
}
