"""CUDA tensors without a GPU: on the emulated library, and on the real one with no device."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from poolkit import _core
from poolkit.cli import main

BUILD = Path(_core.__file__).parents[2]
NO_DEVICE = "cuda:0 is not available: (no NVIDIA driver|the driver|poolkit was built without CUDA)"


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
    )


def without_devices(*arguments):
    return python(*arguments, CUDA_VISIBLE_DEVICES="")


@pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="no emulator is installed")
def test_on_the_emulator():
    """Preloaded, it takes the place of the real library, whose name it has."""
    library = BUILD / "tests/cuda/libpoolkit.so"
    assert library.exists(), "build the target poolkit_on_emulator"
    folder = Path(__file__).with_name("on_emulator")
    done = python(
        *("-m", "pytest", "-p", "no:cacheprovider", str(folder)),
        LD_PRELOAD=str(library),
        POOLKIT_CUDA_SYNC="0",
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_cuda_tensor_is_an_error_that_says_why_and_the_cpu_still_works():
    script = """
import numpy as np, poolkit
class Tensor:
    def __dlpack__(self, **options): raise AssertionError
    def __dlpack_device__(self): return 2, 0
try: poolkit.max_pool(Tensor(), 2, layout="W")
except poolkit.DeviceError as error: print(error.argument, error)
print(poolkit.devices(), poolkit.max_pool(np.arange(4), 2, layout="W"))
"""
    error, rest = without_devices("-c", script).stdout.splitlines()
    assert re.match(f"x max_pool: x is a CUDA tensor, but {NO_DEVICE}", error)
    assert rest == "['cpu'] [1 3]"


def test_the_command_says_why_there_is_no_device():
    info = without_devices("-m", "poolkit", "info")
    assert re.search(f"devices: +cpu\nnote: +{NO_DEVICE}", info.stdout)
    done = without_devices("-m", "poolkit", "run", "where", "x", "-o", "y.npy", "--device", "cuda")
    assert done.returncode == 1
    assert re.fullmatch(f"poolkit: error: {NO_DEVICE}.*\n", done.stderr)


def test_a_device_must_have_a_known_name(capsys):
    assert main(["bench", "where shape=4", "--device", "gpu"]) == 1
    assert "device must be cpu, cuda or such as cuda:1 but is" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="reads the GNU loader's log")
def test_the_cpu_needs_no_framework_and_no_driver():
    script = """
import sys, threading, numpy as np, poolkit
poolkit.max_pool(np.arange(4), 2, layout="W")
print({"torch", "cupy", "jax", "tensorflow"} & set(sys.modules), threading.active_count())
"""
    done = python("-c", script, LD_DEBUG="libs")
    assert done.stdout == "set() 1\n"
    assert "libpoolkit.so" in done.stderr
    assert "libcuda.so" not in done.stderr
