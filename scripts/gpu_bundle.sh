#!/usr/bin/env bash
# Usage: gpu_bundle.sh BUILD BUNDLE [quick]
# Gathers what the GPU check needs from a build folder into one that can be copied to another
# machine. With `quick`, that is only its first stage. See docs/gpu-check.md.
set -euo pipefail
source_folder=$(cd "$(dirname "$0")/.." && pwd)
build=$1
bundle=$2
largest=50000000

if [ -e "$bundle" ] && ! grep -qs "poolkit on this machine's GPU" "$bundle/run"; then
  echo "$bundle exists and is not a bundle, so it is not replaced" >&2
  exit 1
fi
rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib,bench}
cp "$source_folder/scripts/gpu_check.py" "$bundle/run"
git -C "$source_folder" describe --always --dirty >"$bundle/commit" || echo unknown >"$bundle/commit"
cp "$source_folder/bench/cuda_kernels.txt" "$bundle/bench"
cp "$build/bench/poolkit_cuda_kernels" "$bundle/bin"

if [ "${3:-}" != quick ]; then
  cp "$build"/tests/{poolkit_gpu_tests,poolkit_isolation,c_api/poolkit_c_tests} "$bundle/bin"
  mkdir "$bundle/python"
  tar -C "$build/python" -c --dereference --exclude __pycache__ poolkit | tar -C "$bundle/python" -x
  (cd "$source_folder" && tar -c --exclude __pycache__ pyproject.toml bench/gpu bench/workloads.* \
    tests/frameworks tests/python/support) | tar -C "$bundle" -x
fi

# The C and C++ runtimes belong to the other machine, whose PyTorch may need newer ones than ours.
ldd "$bundle"/bin/* | awk '$2 == "=>" { print $1, $3 }' | sort -u | while read -r name path; do
  case $name in
    libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so* | libstdc++.so* | libgcc_s.so*) ;;
    *) cp -L "$path" "$bundle/lib/$name" ;;
  esac
done
find "$bundle" -type f \( -name '*.so*' -o -path '*/bin/poolkit_*' \) -exec strip --strip-unneeded {} +

bytes=$(du -sb "$bundle" | cut -f1)
if [ "$bytes" -ge $largest ]; then
  echo "$bundle has $bytes bytes, but must stay under $largest" >&2
  du -ab "$bundle/bin" "$bundle/lib" | sort -rn | head >&2
  exit 1
fi
echo "$bundle: $(((bytes + 999999) / 1000000)) MB. Start it with $bundle/run."
