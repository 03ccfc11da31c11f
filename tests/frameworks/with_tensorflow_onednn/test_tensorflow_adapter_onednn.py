"""`poolkit.tensorflow` with oneDNN on, when TensorFlow rewrites its pools into other ops."""

import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

from tensorflow_suite import *  # noqa: F403
