"""The tests of `poolkit.tensorflow` that run both with oneDNN off and with it on."""

# ruff: noqa: E402, F401, F403

import pytest

pytest.register_assert_rewrite(
    "tensorflow_errors", "tensorflow_programs", "tensorflow_stock", "tensorflow_values"
)

from tensorflow_errors import *
from tensorflow_programs import *
from tensorflow_stock import enabled
from tensorflow_values import *
