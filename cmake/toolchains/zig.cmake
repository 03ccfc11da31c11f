# What the toolchain files for macOS and Windows share: Zig's Clang, for the target `triple`.
# `scripts/setup.sh zig` installs what it names.

include("${CMAKE_CURRENT_LIST_DIR}/highway_source.cmake")
set(CMAKE_C_COMPILER "${tools}/zig/zig-cc" -target ${triple})
set(CMAKE_CXX_COMPILER "${tools}/zig/zig-c++" -target ${triple})
set(CMAKE_AR "${tools}/zig/zig-ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "${tools}/zig/zig-ranlib" CACHE FILEPATH "")
# Zig adds debug information unless it is told not to.
set(CMAKE_CXX_FLAGS_INIT -g0)
