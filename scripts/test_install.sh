#!/usr/bin/env bash
# Checks that `pip install .` into a clean environment gives a working package and command.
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
from importlib import metadata, resources

import numpy

import poolkit

assert numpy.load("y.npy").tolist() == [[5, 7], [13, 15]]
assert metadata.version("poolkit") == poolkit.__version__
for name in ("py.typed", "_core.pyi", "libpoolkit.so"):
    assert (resources.files("poolkit") / name).is_file(), name
PYTHON
echo "install: ok"
