"""TensorFlow's `CropAndResize`. It is channels-last, so it always gets its data that way."""

from typing import Any

import numpy as np
import tensorflow as tf

from box_cases import BoxCase
from cases import Route

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)


def version() -> str:
    return str(tf.__version__)


def routes(case: BoxCase) -> list[Route]:
    tensors = {
        "image": tf.constant(np.moveaxis(case.channels_first(case.x), 1, -1)),
        "boxes": tf.constant(case.boxes),
        "box_ind": tf.constant(case.box_indices, tf.int32),
        "crop_size": tf.constant(case.size),
    }

    def run() -> Any:
        return tf.raw_ops.CropAndResize(**tensors, method=case.method)

    return [Route(run, lambda: case.from_channels_first(np.moveaxis(run().numpy(), -1, 1)))]
