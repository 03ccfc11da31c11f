#!/usr/bin/env bash
# Usage: wheels.sh FOLDER VERSION...
# Audits the wheels in FOLDER. Then each version of Python installs and uses the one that pip picks, with
# nothing on the PATH. The first gets the oldest NumPy that is supported, and the others their newest.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
source_folder=$(cd "$here/../.." && pwd)
tools=$source_folder/build/venv/bin
wheels=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
source "$source_folder/scripts/quietly.sh"

for wheel in "$wheels"/*.whl; do
  quietly "$tools/auditwheel" show --json "$wheel"
  grep -qE '"overall_tag": "manylinux_2_(1[0-9]|2[0-8])_x86_64"' log
  bytes=$(stat -c %s "$wheel")
  echo "wheels: $(basename "$wheel") has $bytes bytes"
  [ "$bytes" -lt 5000000 ]
  "$tools/python" -m zipfile -e "$wheel" unpacked
  if readelf -d unpacked/poolkit/*.so | grep -E 'R(UN)?PATH.*[:[]/'; then exit 1; fi
done
"$tools/abi3audit" --strict "$wheels"/*-abi3-*.whl

numpy=$(sed -n 's/^dependencies = \["numpy>=\(.*\)"\]$/numpy==\1.*/p' "$source_folder/pyproject.toml")
for version in "${@:2}"; do
  "$source_folder/build/python$version/bin/python" -m venv --without-pip "$version"
  python=$work/$version/bin/python
  install=(env PATH= "$tools/python" -m pip --python "$python" install --only-binary :all:)
  quietly "${install[@]}" "$numpy"
  quietly "${install[@]}" --no-index --find-links "$wheels" poolkit
  PATH= "$python" -I "$here/use_package.py" --self-contained
  "$python" -I -c "import numpy; print('wheels: works on Python $version with NumPy', numpy.__version__)"
  numpy=numpy
done
