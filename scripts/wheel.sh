#!/usr/bin/env bash
# Usage: wheel.sh FOLDER
# Writes an sdist there, and a wheel built from it that has Highway inside. `make wheel` installs what
# this needs.
set -euo pipefail
source_folder=$(cd "$(dirname "$0")/.." && pwd)
tools=$source_folder/build/venv/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source "$source_folder/scripts/quietly.sh"

# The build folder lies as deep as the presets', so that ccache can share their objects.
TMPDIR=$work CCACHE_BASEDIR=$work quietly "$tools/python" -m build -C build-dir=build/wheel \
  --outdir "$work/dist" "$source_folder"
PATH=$tools:$PATH quietly auditwheel repair --wheel-dir "$1" "$work"/dist/*.whl
tail -n 1 "$work/log"
cp "$work"/dist/*.tar.gz "$1"
