#!/usr/bin/env bash
# Checks that `pip install .` into a clean environment gives a working package and command, with
# every framework's adapter.
set -euo pipefail
source_folder=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
env/bin/python -m pip install -q "$source_folder"
env/bin/python -c 'import numpy; numpy.save("x.npy", numpy.arange(16.0).reshape(4, 4))'
env/bin/poolkit info
env/bin/poolkit run max_pool layout=HW window=2 x.npy -o y.npy
env/bin/python - <<'PYTHON'
import ctypes
from importlib import metadata, resources, util

import numpy

import poolkit

assert numpy.load("y.npy").tolist() == [[5, 7], [13, 15]]
assert metadata.version("poolkit") == poolkit.__version__
for name in ("py.typed", "_core.pyi", "libpoolkit.so"):
    assert (resources.files("poolkit") / name).is_file(), name

# No framework is installed here, so each adapter was built without its own.
for adapter, framework in (("tensorflow", "tensorflow"), ("torch", "torch"), ("xla", "jax")):
    assert util.find_spec(framework) is None, framework
    ctypes.CDLL(str(resources.files("poolkit") / f"libpoolkit_{adapter}.so"))
    try:
        getattr(poolkit, framework).enable()
    except ImportError as error:
        assert f"poolkit[{framework}]" in str(error), error
    else:
        raise AssertionError(f"poolkit.{framework}.enable() passed without {framework}")
PYTHON

# With stand-ins that can be imported, since an import that fails can be caught.
mkdir frameworks
touch frameworks/{jax,jaxlib,tensorflow,torch}.py
PYTHONPATH=frameworks env/bin/python - <<'PYTHON'
import sys

import poolkit

poolkit.stats()
imported = sys.modules.keys() & {"jax", "jaxlib", "tensorflow", "torch"}
assert not imported, f"import poolkit imported {imported}"
PYTHON
echo "install: ok"
