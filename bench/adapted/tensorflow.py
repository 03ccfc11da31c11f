"""TensorFlow's programs: eager, in a `tf.function`, and with `jit_compile=True`.

The processor decides whether stock uses oneDNN, unless TF_ENABLE_ONEDNN_OPTS is set.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework import test_util

import poolkit.tensorflow
from adapted import Program
from adapted.keras_programs import WORKLOADS, Workload, uniform
from cases import Route

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)

enable = partial(poolkit.tensorflow.enable, xla=True)
MODES = ("Eager", "Graph", "XLA")


def version() -> str:
    return f"{tf.__version__} (oneDNN {'on' if test_util.IsMklEnabled() else 'off'})"


def _gradient(loss: Callable[..., Any], first: Any, *others: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(first)
        value = loss(first, *others)
    return tape.gradient(value, first)


def _start(make: Callable[[], Workload], mode: str) -> Route:
    forward, arguments, is_loss = make()

    def function(*tensors: Any) -> Any:
        return tf.nest.flatten(_gradient(forward, *tensors) if is_loss else forward(*tensors))

    run = function
    if mode != "Eager":
        run = tf.function(function, autograph=False, jit_compile=mode == "XLA")
    return Route.allocating(partial(run, *tf.nest.map_structure(tf.constant, arguments)))


def _training_step(convolution: int, stride: int, mode: str) -> Route:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            layers.Conv2D(32, convolution, padding="same", activation="relu"),
            layers.MaxPooling2D(3, stride, "same"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(10),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("sgd", loss, run_eagerly=mode == "Eager", jit_compile=mode == "XLA")
    step = partial(model.train_on_batch, tf.constant(uniform(32, 64, 64, 3)), np.arange(32) % 10)
    return Route.writing(step, model.get_weights)


PROGRAMS = {name: Program(partial(_start, make)) for name, make in WORKLOADS.items()}
PROGRAMS |= {
    "A Keras training step: 1x1 convolution, 3x3 max pool of stride 1, dense layer": Program(
        partial(_training_step, 1, 1), {"XLA": 3}
    ),
    "A Keras training step: 3x3 convolution, 3x3 max pool of stride 2, dense layer": Program(
        partial(_training_step, 3, 2)
    ),
}
