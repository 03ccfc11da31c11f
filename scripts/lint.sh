#!/usr/bin/env bash
# Runs the formatters and linters on all code, and mypy on the Python source. With --format, it
# rewrites the files instead. `make lint` and `make format` install what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=build/venv/bin
mapfile -t cpp < <(git ls-files --cached --others --exclude-standard '*.c' '*.cc' '*.h' '*.cu' '*.cuh')

if [ "${1:-}" = --format ]; then
  clang-format-22 -i "${cpp[@]}"
  "$tools/ruff" check -q --select I --fix
  "$tools/ruff" format -q
  exit
fi

clang-format-22 --dry-run --Werror "${cpp[@]}"
"$tools/ruff" format --check
"$tools/ruff" check
"$tools/mypy"
"$tools/python" scripts/tidy.py build/dev
echo "lint: clean"
