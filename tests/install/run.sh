#!/usr/bin/env bash
# Usage: run.sh [package] [subdirectory] [sdist] [git]
# Gets poolkit in each of those ways, outside the checkout, and uses it. `package` installs build/dev.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
source_folder=$(cd "$here/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Each build folder lies as deep in its source as the presets', so that ccache can share their objects.
export TMPDIR=$work CCACHE_BASEDIR=$work
read -r -a cmake_arguments <<<"${CMAKE_ARGS:-}"

source "$source_folder/scripts/quietly.sh"

copy_checkout() {
  mkdir -p "$1"
  git -C "$source_folder" ls-files -z --cached --others --exclude-standard |
    tar -C "$source_folder" --null --ignore-failed-read -T - -c | tar -C "$1" -x
}

# The examples check their own results.
copy_consumer() {
  cp -r "$here/consumer" "$1"
  cp "$source_folder/examples/edge_cases.cc" "$1/CXX.cc"
  cp "$source_folder/examples/pool_and_find.c" "$1/C.c"
}

# Takes the source folder, the build folder and CMake's arguments.
build_and_run() {
  quietly cmake -G Ninja -S "$1" -B "$2" -DCMAKE_BUILD_TYPE=Release "${@:3}"
  quietly cmake --build "$2" -j "$(nproc)"
  quietly "$2/app"
}

check_package() {
  quietly cmake --install "$source_folder/build/dev" --prefix "$work/first"
  mv first prefix
  if grep -rF "$source_folder" prefix --include='*.cmake' --include='*.pc'; then return 1; fi
  copy_consumer package
  for language in CXX C; do
    build_and_run package/installed package/$language -DLANGUAGE=$language \
      -DCMAKE_PREFIX_PATH="$work/prefix"
  done

  local flags libdir
  PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name poolkit.pc)")
  export PKG_CONFIG_PATH
  read -r -a flags <<<"$(pkg-config --cflags --libs poolkit)"
  libdir=$(pkg-config --variable=libdir poolkit)
  cc -std=c99 package/C.c "${flags[@]}" -o package/c_app
  c++ -std=c++20 package/CXX.cc "${flags[@]}" -o package/cpp_app
  for app in package/c_app package/cpp_app; do LD_LIBRARY_PATH=$libdir quietly "$app"; done
  # Each header stands on its own.
  printf '%s\n' prefix/include/poolkit/*.h | xargs -P "$(nproc)" -I % \
    c++ -std=c++20 -fsyntax-only -Iprefix/include -include % -x c++ /dev/null
}

check_subdirectory() {
  local source=nested/vendored language
  copy_consumer nested
  copy_checkout $source/poolkit
  for language in CXX C; do
    build_and_run $source $source/poolkit/build/$language -DLANGUAGE=$language "${cmake_arguments[@]}"
  done
}

# Takes a name for the environment, and what pip is to install.
install_and_use() {
  "${PYTHON:-python3}" -m venv "$1"
  quietly "$1/bin/python" -m pip install --config-settings build-dir=build/pip "$2"
  "$1/bin/python" -I "$here/use_package.py"
}

check_sdist() {
  quietly "$source_folder/build/venv/bin/python" -m build --sdist --outdir source "$source_folder"
  install_and_use sdist source/*.tar.gz
}

check_git() {
  copy_checkout repository
  git -C repository init -q
  git -C repository add -A
  git -C repository -c user.name=poolkit -c user.email= commit -q -m "The checkout"
  install_and_use git "git+file://$work/repository"
}

for way in "$@"; do
  "check_$way"
  echo "install: $way works"
done
