#!/usr/bin/env bash
# Usage: fuzz.sh BUILD TARGET [libFuzzer's flags]
# Runs one target of tests/fuzz from its seeds. With CORPUS set to a folder, it also goes on from what
# earlier runs found there. An input that fails is left in BUILD/tests/fuzz, and the program
# BUILD/tests/poolkit_fuzz_TARGET replays it.
set -euo pipefail
tests=$1/tests
target=$2
shift 2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
corpus=${CORPUS:-$scratch}/$target
mkdir -p "$corpus"

# The tensors are small, so a long time or a large allocation is a fault too.
status=0
"$tests/poolkit_fuzz_$target" -max_len=256 -len_control=0 -timeout=60 -malloc_limit_mb=256 \
  -rss_limit_mb=4096 -artifact_prefix="$tests/fuzz/$target-" "$@" "$corpus" \
  "$tests/fuzz/seeds/$target" >"$scratch/log" 2>&1 || status=$?
if [ $status = 0 ]; then
  grep -E '^#[0-9]+\s+DONE|^Done' "$scratch/log" | sed "s/^/$target: /"
else
  grep -v '^#[0-9]' "$scratch/log" | tail -n 150
fi
exit $status
