#!/usr/bin/env bash
# Runs the formatters and linters on all code, and mypy on the Python source. With --format, it
# rewrites the files instead. `make lint` and `make format` install what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=build/venv/bin
mapfile -t cpp < <(git ls-files --cached --others --exclude-standard '*.c' '*.cc' '*.h' '*.cu' '*.cuh')

if [ "${1:-}" = --format ]; then
  clang-format-19 -i "${cpp[@]}"
  "$tools/ruff" check -q --select I --fix
  "$tools/ruff" format -q
  exit
fi

clang-format-19 --dry-run --Werror "${cpp[@]}"
"$tools/ruff" format --check
"$tools/ruff" check
"$tools/mypy"

# One SIMD target stands for all, since they share their source. Files that this machine does not
# build, such as the oneDNN peer without oneDNN, have no flags to be checked with.
target=(--extra-arg=-DHWY_COMPILE_ONLY_STATIC)
[ "$(uname -m)" != x86_64 ] || target+=(--extra-arg=-march=haswell --extra-arg=-maes)
# Most of the time goes to the standard library's templates, so those that a file does not use stay
# unparsed, and the analyzer gets a third of its usual budget for each function.
budget=()
for flag in -fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20 \
  -Xclang -analyzer-config -Xclang max-nodes=75000; do budget+=("--extra-arg=$flag"); done
for file in "${cpp[@]}"; do
  if grep -qF "/$file\"" build/dev/compile_commands.json; then echo "$file"; fi
done | xargs -P "$(nproc)" -n 1 clang-tidy-19 -p build/dev --quiet \
  "${target[@]}" "${budget[@]}" --extra-arg=-Wno-unknown-warning-option \
  2> >(grep -v 'warnings\? generated' >&2)
echo "lint: clean"
