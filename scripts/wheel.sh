#!/usr/bin/env bash
# Usage: wheel.sh FOLDER
# Writes an sdist there, and a wheel built from it that has Highway inside. `make wheel` installs what
# this needs.
set -euo pipefail
source_folder=$(cd "$(dirname "$0")/.." && pwd)
tools=$source_folder/build/venv/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The build folder lies as deep as the presets', so that ccache can share their objects.
if ! TMPDIR=$work CCACHE_BASEDIR=$work "$tools/python" -m build -C build-dir=build/wheel \
  --outdir "$work/dist" "$source_folder" >"$work/log" 2>&1; then
  cat "$work/log" >&2
  exit 1
fi
PATH=$tools:$PATH auditwheel repair --wheel-dir "$1" "$work"/dist/*.whl 2>&1 | tail -n 1
cp "$work"/dist/*.tar.gz "$1"
