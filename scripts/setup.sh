#!/usr/bin/env bash
# Installs what is missing for the named purposes, and says so. System packages come from apt,
# Python ones go into build/venv.
#
#   scripts/setup.sh build [nvcc] [clang] [aarch64] [highway] [python3.N] [demo] [test] [wheel] [lint]
#                    [manylinux] [zig] [wine] [frameworks] [onednn] [xnnpack] [openvino] [imaging] [chart]
set -euo pipefail
cd "$(dirname "$0")/.."

venv=build/venv

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_system() {
  local missing=() package
  if ! command -v dpkg-query >/dev/null; then
    echo "setup: this is not Debian or Ubuntu, so make sure you have the equivalents of: $*"
    return
  fi
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "setup: installing with apt-get: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_python() {
  if [ ! -e "$venv/created" ]; then
    echo "setup: creating the Python environment $venv"
    "${PYTHON:-python3}" -m venv --clear "$venv"
    "$venv/bin/python" -m pip install -q 'pip>=25.1' # For dependency groups.
    # The package as the dev preset builds it.
    echo "$PWD/build/dev/python" \
      >"$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/poolkit.pth"
    touch "$venv/created"
  fi
  [ "$venv/group-$1" -nt pyproject.toml ] && return
  echo "setup: installing the Python packages of the group '$1' into $venv"
  "$venv/bin/python" -m pip install -q --group "$1" && touch "$venv/group-$1"
}

# NVIDIA's own compiler from PyPI, unless the machine has one as new as cmake/cuda.cmake requires.
install_nvcc() {
  local toolkit=build/nvcc/nvidia/cu13 release
  [ -e "$toolkit/lib64" ] && return
  release=$(${CUDACXX:-nvcc} --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\).*/\1/p') || true
  printf '%s\n' 12.5 "${release:-0}" | sort -C -V && return
  echo "setup: there is no nvcc 12.5 or later, so installing the group 'nvcc' into build/nvcc"
  rm -rf build/nvcc
  "$venv/bin/python" -m pip install -q --no-warn-conflicts --target build/nvcc --group nvcc
  # The packages have lib, but nvcc looks in lib64.
  ln -s lib "$toolkit/lib64"
}

# The newest Clang that apt has, under names without a version. Before 16 it cannot read the ranges
# of GCC's standard library.
install_clang() {
  local version=0 suffix name
  [ -x build/clang-bin/clang++ ] && return
  if command -v apt-cache >/dev/null; then
    apt-cache show clang >/dev/null 2>&1 || as_root apt-get update -qq
    version=$(apt-cache pkgnames libclang-rt- | sed -n 's/^libclang-rt-\([0-9]*\)-dev$/\1/p' |
      sort -n | tail -n 1)
  fi
  if [ "${version:-0}" -ge 16 ]; then
    install_system "clang-$version" "libclang-rt-$version-dev" "llvm-$version"
    suffix=-$version
  else
    version=$(clang++ -dumpversion 2>/dev/null) || version=0
    if [ "${version%%.*}" -lt 16 ]; then
      echo "setup: there is no Clang 16 or later, neither in apt nor on the PATH" >&2
      return 1
    fi
  fi
  # CMake forgets a build's settings when its compiler changes.
  rm -rf build/asan
  mkdir -p build/clang-bin
  for name in clang clang++; do
    ln -sf "$(command -v "$name${suffix:-}")" "build/clang-bin/$name"
  done
}

# Runs apt-get in the folder that comes first, which gets its lists and downloads in the system's place.
private_apt() {
  mkdir -p "$1/lists/partial"
  (cd "$1" && apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::State::lists="$1/lists" \
    -o Dir::Cache="$1" "${@:2}")
}

# The libraries are only unpacked, so that the system needs no second architecture.
install_aarch64() {
  local root=$PWD/build/aarch64-root package
  install_system g++-aarch64-linux-gnu qemu-user
  [ -e "$root/unpacked" ] && return
  echo "setup: unpacking Highway and GoogleTest for AArch64 into build/aarch64-root"
  rm -rf "$root"
  local apt=(private_apt "$root/apt" -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State::status=/dev/null)
  "${apt[@]}" update
  "${apt[@]}" download '?name(^libhwy)' libgtest-dev libgmock-dev
  for package in "$root"/apt/*.deb; do dpkg-deb -x "$package" "$root"; done
  rm -r "$root/apt"
  touch "$root/unpacked"
}

# For the toolchains that apt's build of Highway does not suit.
install_highway_source() {
  local root=$PWD/build/highway-source
  [ -e "$root/highway.tar.gz" ] && return
  echo "setup: fetching Highway's source with apt-get into build/highway-source"
  rm -rf "$root"
  mkdir -p "$root/apt"
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Created-By: Packages' | sort -u >"$root/apt/sources.list"
  local apt=(private_apt "$root/apt" -o Dir::Etc::SourceList="$root/apt/sources.list"
    -o Dir::Etc::SourceParts=-)
  "${apt[@]}" update
  "${apt[@]}" source --tar-only highway
  mv "$root"/apt/highway_*.orig.tar.gz "$root/highway.tar.gz"
  rm -r "$root/apt"
}

# Zig's Clang brings the C and C++ libraries of macOS and Windows. CMake wants a program for each tool.
install_zig() {
  local tool
  install_python zig
  install_highway_source
  mkdir -p build/zig
  for tool in cc c++ ar ranlib; do
    [ -x "build/zig/zig-$tool" ] && continue
    printf '#!/bin/sh\nexec "%s" -m ziglang %s "$@"\n' "$PWD/$venv/bin/python" "$tool" >"build/zig/zig-$tool"
    chmod +x "build/zig/zig-$tool"
  done
}

# Takes a prefix and its packages.
install_from_conda_forge() {
  if ! command -v micromamba >/dev/null; then
    echo "setup: install micromamba, which is to get ${*:2} from conda-forge" >&2
    exit 1
  fi
  echo "setup: installing ${*:2} from conda-forge into $1"
  micromamba create -q -y -p "$PWD/$1" -c conda-forge "${@:2}"
}

install_highway() {
  [ -e build/highway/lib/cmake/hwy ] || install_from_conda_forge build/highway libhwy
}

install_manylinux() {
  install_highway_source
  [ -x build/manylinux/bin/x86_64-conda-linux-gnu-g++ ] ||
    install_from_conda_forge build/manylinux gxx_linux-64=12 sysroot_linux-64=2.28
  # As it comes, this GCC has everything that it links look for libraries in its own folder.
  sed -i "s|-rpath $PWD/build/manylinux/lib||" build/manylinux/lib/gcc/*/*/specs
}

# A Python to build the binding for, such as a GPU machine's.
install_other_python() {
  local prefix=build/$1
  [ "$prefix/group-build" -nt pyproject.toml ] && return
  if "$1" -V >/dev/null 2>&1; then
    "$1" -m venv --clear --without-pip "$prefix"
  else
    install_from_conda_forge "$prefix" "python=${1#python}"
  fi
  echo "setup: installing the Python packages of the group 'build' into $prefix"
  "$venv/bin/python" -m pip --python "$prefix/bin/python" install -q --root-user-action ignore --group build
  touch "$prefix/group-build"
}

# Debian's oneDNN is years old, so conda-forge's is the fairer peer where it can be had.
install_onednn() {
  [ -e build/onednn/lib/libdnnl.so ] && return
  if command -v micromamba >/dev/null; then
    install_from_conda_forge build/onednn 'onednn>=3=omp*'
  else
    install_system libdnnl-dev
  fi
}

for purpose in "$@"; do
  case "$purpose" in
    build)
      install_system ca-certificates g++ ccache cmake ninja-build libgtest-dev libbenchmark-dev \
        libboost-context-dev python3-dev python3-venv
      install_system libhwy-dev || echo "setup: apt has no Highway, so the build will download it"
      install_python build
      ;;
    python3.*) install_other_python "$purpose" ;;
    lint)
      install_system git clang-22 clang-format-22 clang-tidy-22 libclang-rt-22-dev
      install_python lint
      ;;
    demo | test | frameworks | chart) install_python "$purpose" ;;
    wheel)
      install_system git pkg-config
      install_python wheel
      ;;
    wine) install_system wine wine64 ;;
    nvcc | clang | aarch64 | zig | highway | manylinux | onednn) "install_$purpose" ;;
    xnnpack | openvino | imaging)
      install_python "$purpose" || echo "setup: the benchmark will leave out the group '$purpose'"
      ;;
    *)
      echo "setup: unknown purpose '$purpose'" >&2
      exit 2
      ;;
  esac
done
