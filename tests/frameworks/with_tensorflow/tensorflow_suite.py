"""The tests of `poolkit.tensorflow` that run both with oneDNN off and with it on."""

# ruff: noqa: F401, F403

from tensorflow_enabling import *
from tensorflow_errors import *
from tensorflow_programs import *
from tensorflow_stock import enabled
from tensorflow_values import *
