"""JAX's programs, eager and under `jit`."""

import os
from functools import partial

os.environ["KERAS_BACKEND"] = "jax"

import jax

import poolkit.jax
from adapted import Program
from adapted.keras_programs import WORKLOADS
from cases import Route
from peers import xla

version = xla.version
enable = poolkit.jax.enable
MODES = ("Eager", "Jitted")


# Eager JAX compiles every op for every shape, which for these would take minutes.
_ONLY_JITTED = ("CenterNet", "GoogLeNet", "MobileNet", "ResNet-18, the gradients")


def _start(name: str, mode: str) -> Route | None:
    if mode == "Eager" and any(part in name for part in _ONLY_JITTED):
        return None
    function, arguments, is_loss = WORKLOADS[name]()
    if is_loss:
        function = jax.grad(function)
    if mode == "Jitted":
        function = jax.jit(function)
    arrays = jax.device_put(arguments)
    return Route.allocating(lambda: jax.block_until_ready(jax.tree.leaves(function(*arrays))))


PROGRAMS = {name: Program(partial(_start, name)) for name in WORKLOADS}
