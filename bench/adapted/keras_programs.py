"""Programs that JAX and TensorFlow share. They are written in Keras, which runs on either."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops

from cases import Array


class Workload(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]
    """Each is an array or a list of them."""
    is_loss: bool = False
    """Whether to time the gradient of the function in its first argument."""


def uniform(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).random(shape, np.float32)


def _bias_relu_pool() -> Workload:
    def block(x: Any, bias: Any) -> Any:
        return ops.max_pool(ops.relu(x + bias), 2, 2)

    return Workload(block, [uniform(16, 112, 112, 64), -uniform(64)])


def _squared_differences() -> Workload:
    def error(x: Any, y: Any) -> Any:
        return ops.mean(ops.average_pool(ops.square(x - y), 2, 2))

    return Workload(error, [uniform(8, 112, 112, 64, seed=seed) for seed in range(2)])


def _smoothing_loop() -> Workload:
    def step(state: Any, force: Any) -> tuple[Any, Any]:
        state = ops.average_pool(state, 3, 1, "same") + force
        return state, state

    return Workload(partial(ops.scan, step), [uniform(1, 48, 1), uniform(200, 1, 48, 1)])


def _blur() -> Workload:
    return Workload(lambda x: ops.average_pool(x, 11, 1), [uniform(4, 256, 256, 3)])


def _relu_pool_gradient() -> Workload:
    def loss(x: Any) -> Any:
        return ops.sum(ops.square(ops.max_pool(ops.relu(x), 3, 2, "same")))

    return Workload(loss, [uniform(8, 112, 112, 64) - 0.5], is_loss=True)


def _keypoints() -> Workload:
    """Keeps local maxima, and then those that only a suppressed score had hidden."""
    pool = partial(ops.max_pool, pool_size=9, strides=1, padding="same")

    def suppress(scores: Any) -> Any:
        kept = ops.equal(scores, pool(scores))
        for _ in range(2):
            far = ops.equal(pool(ops.cast(kept, "float32")), 0)
            rest = ops.where(far, scores, 0.0)
            kept = kept | (ops.equal(rest, pool(rest)) & far)
        return ops.where(kept, scores, 0.0)

    return Workload(suppress, [uniform(1, 480, 640, 1)])


def _skeleton() -> Workload:
    """A soft skeleton is what openings remove from ever more eroded copies of a picture."""
    pool = partial(ops.max_pool, pool_size=3, strides=1, padding="same")

    def loss(prediction: Any, truth: Any) -> Any:
        skeleton = ops.zeros_like(prediction)
        for _ in range(3):
            eroded = -pool(-prediction)
            skeleton += ops.relu(prediction - pool(eroded)) * (1 - skeleton)
            prediction = eroded
        return 1 - ops.sum(skeleton * truth) / ops.sum(skeleton)

    return Workload(loss, [uniform(4, 256, 256, 1, seed=seed) for seed in range(2)], is_loss=True)


def _trend() -> Workload:
    def loss(series: Any) -> Any:
        return ops.mean(ops.square(series[:, 12:-12] - ops.average_pool(series, 25, 1)))

    return Workload(loss, [uniform(32, 360, 321)], is_loss=True)


def _convolve(x: Any, channels: int, size: int, stride: int = 1) -> Any:
    return layers.Conv2D(channels, size, stride, "same", activation="relu")(x)


def _stem(pictures: Any) -> Any:
    return layers.MaxPooling2D(3, 2, "same")(_convolve(pictures, 64, 7, 2))


def _classify(x: Any) -> Any:
    return layers.Dense(1000)(layers.GlobalAveragePooling2D()(x))


def _googlenet(pictures: Any) -> Any:
    """GoogLeNet's nine blocks and 13 pools, with branches of simpler widths."""
    x = _convolve(_convolve(_stem(pictures), 64, 1), 192, 3)
    for width, blocks in ((48, 2), (64, 5), (112, 2)):
        x = layers.MaxPooling2D(3, 2, "same")(x)
        for _ in range(blocks):
            branches = [
                _convolve(x, 2 * width, 1),
                _convolve(_convolve(x, 2 * width, 1), 4 * width, 3),
                _convolve(_convolve(x, width // 2, 1), width, 5),
                _convolve(layers.MaxPooling2D(3, 1, "same")(x), width, 1),
            ]
            x = layers.Concatenate()(branches)
    return _classify(x)


def _resnet_features(pictures: Any) -> Any:
    """ResNet-18, with its normalizations folded into the convolutions."""
    x = _stem(pictures)
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // x.shape[-1]
        shortcut = x if stride == 1 else layers.Conv2D(channels, 1, stride)(x)
        residual = layers.Conv2D(channels, 3, 1, "same")(_convolve(x, channels, 3, stride))
        x = layers.ReLU()(shortcut + residual)
    return x


def _resnet(pictures: Any) -> Any:
    return _classify(_resnet_features(pictures))


def _detector(pictures: Any) -> Any:
    """Spatial pyramid pooling as in YOLOv4, and then CenterNet's peaks and sizes."""
    x = _resnet_features(pictures)
    x = layers.Concatenate()([x, *(layers.MaxPooling2D(n, 1, "same")(x) for n in (5, 9, 13))])
    x = _convolve(layers.UpSampling2D(4)(_convolve(x, 64, 1)), 64, 3)
    scores = layers.Conv2D(80, 1)(x)
    peaks = ops.where(ops.equal(scores, layers.MaxPooling2D(3, 1, "same")(scores)), scores, 0.0)
    return [peaks, layers.Conv2D(2, 1)(x)]


def _mobilenet(pictures: Any) -> Any:
    model = keras.applications.MobileNetV3Small(weights=None, classifier_activation=None)
    return model(pictures)


def _weights(variable: Any) -> Array:
    """Kernels that keep the signal's size, and normalizations that do nothing."""
    shape = variable.shape
    if len(shape) == 1:
        return np.full(shape, variable.name in ("gamma", "moving_variance"), np.float32)
    inputs = math.prod(shape[: -2 if shape[-1] == 1 else -1])
    return np.asarray((2 * uniform(*shape) - 1) * math.sqrt(6 / inputs), np.float32)


def _network(body: Callable[[Any], Any], *shape: int, trains: bool = False) -> Workload:
    # Keras's initializers would have JAX compile a random op for each shape.
    with keras.StatelessScope(initialize_variables=False):
        inputs = keras.Input((*shape[1:], 3))
        model = keras.Model(inputs, body(inputs))

    def predict(trainable: Any, others: Any, pictures: Any) -> Any:
        return model.stateless_call(trainable, others, pictures)[0]

    def loss(*arguments: Any) -> Any:
        return ops.mean(ops.square(predict(*arguments)))

    groups = model.trainable_variables, model.non_trainable_variables
    arguments = [*(list(map(_weights, group)) for group in groups), uniform(*shape, 3)]
    return Workload(loss if trains else predict, arguments, trains)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "Bias, ReLU and a 2x2 max pool, 50 MB": _bias_relu_pool,
    "The mean of a 2x2 average of squared differences": _squared_differences,
    "A 3-wide average of 48 elements inside `scan`": _smoothing_loop,
    "An 11x11 average of RGB pictures": _blur,
    "The gradient of ReLU and a 3x3 max pool": _relu_pool_gradient,
    "Keypoint suppression: five 9x9 max pools on 480x640": _keypoints,
    "Soft skeleton loss, 2-D, with backward": _skeleton,
    "Series trend by a 25-wide average, with backward": _trend,
    "A CenterNet-style detector, one picture of 320x416": partial(_network, _detector, 1, 320, 416),
    "GoogLeNet-style, one picture": partial(_network, _googlenet, 1, 224, 224),
    "MobileNetV3-Small, one picture": partial(_network, _mobilenet, 1, 224, 224),
    "ResNet-18, one picture": partial(_network, _resnet, 1, 224, 224),
    "ResNet-18, the gradients on 2 pictures": partial(_network, _resnet, 2, 224, 224, trains=True),
}
