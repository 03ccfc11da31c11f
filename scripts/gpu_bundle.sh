#!/usr/bin/env bash
# Usage: gpu_bundle.sh BUILD BUNDLE
# Gathers what the GPU check needs from a build folder into one that can be copied to another
# machine. `make gpu-bundle` builds the programs first. See docs/gpu-check.md.
set -euo pipefail
source_folder=$(cd "$(dirname "$0")/.." && pwd)
build=$1
bundle=$2
largest=50000000

if [ -e "$bundle" ] && [ ! -e "$bundle/gpu_shards.py" ]; then
  echo "$bundle exists and is not a bundle, so it is not replaced" >&2
  exit 1
fi
rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib/spare,bench/gpu}
cp "$source_folder"/scripts/gpu_{processes,shards,stages}.py "$bundle"
cp "$source_folder/scripts/gpu_check.py" "$bundle/run"
cp "$source_folder"/bench/{gpu_compare.py,workloads.py,workloads.txt} "$bundle/bench"
cp "$source_folder"/bench/gpu/*.py "$bundle/bench/gpu"
git -C "$source_folder" describe --always --dirty >"$bundle/commit" 2>/dev/null || true

programs=("$build"/tests/{poolkit_gpu_tests,poolkit_isolation,c_api/poolkit_c_tests}
  "$build/examples/poolkit_c_example")
cp "${programs[@]}" "$bundle/bin"
# The C library belongs to the other machine. Its C++ runtime is usually newer than ours, and
# PyTorch may need that, so ours is only a spare.
ldd "${programs[@]}" | awk '$2 == "=>" { print $1, $3 }' | sort -u | while read -r name path; do
  case $name in
    libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so*) ;;
    libstdc++.so* | libgcc_s.so*) cp -L "$path" "$bundle/lib/spare/$name" ;;
    *) cp -L "$path" "$bundle/lib/$name" ;;
  esac
done
find "$bundle/bin" "$bundle/lib" -type f -exec strip --strip-unneeded {} +

bytes=$(du -sb "$bundle" | cut -f1)
if [ "$bytes" -ge $largest ]; then
  echo "$bundle has $bytes bytes, but must stay under $largest" >&2
  du -ab "$bundle/bin" "$bundle/lib" | sort -rn | head >&2
  exit 1
fi
echo "$bundle: $(((bytes + 999999) / 1000000)) MB. Start it with $bundle/run."
