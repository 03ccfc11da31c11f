#!/usr/bin/env bash
# Usage: wheel.sh FOLDER VERSION...
# Writes an sdist there, and from it a manylinux wheel for each of those versions of Python. That of
# 3.12 serves the later ones too. `make wheel` installs what this needs.
set -euo pipefail
source_folder=$(cd "$(dirname "$0")/.." && pwd)
tools=$source_folder/build/venv/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source "$source_folder/scripts/quietly.sh"

quietly "$tools/python" -m build --sdist --outdir "$work" "$source_folder"
mkdir -p "$1" "$work/source"
cp "$work"/*.tar.gz "$1"
tar -xf "$work"/*.tar.gz -C "$work/source" --strip-components 1

# With the same build folder each time, ccache compiles the library only once.
export CCACHE_BASEDIR=$work CMAKE_TOOLCHAIN_FILE=$source_folder/cmake/toolchains/manylinux.cmake
for version in "${@:2}"; do
  rm -rf "$work/source/build"
  quietly "$tools/python" -m pip --python "$source_folder/build/python$version/bin/python" wheel \
    --no-deps -C build-dir=build/wheel --wheel-dir "$work/$version" "$work/source"
  PATH=$tools:$PATH quietly auditwheel repair --plat manylinux_2_28_x86_64 --only-plat -z 9 \
    --wheel-dir "$1" "$work/$version"/*.whl
  tail -n 1 "$work/log"
done
