# A toolchain file for macOS on Arm. Its programs cannot be run on Linux.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(triple aarch64-macos)
include("${CMAKE_CURRENT_LIST_DIR}/zig.cmake")
# Zig has none, and only installing needs it.
set(CMAKE_INSTALL_NAME_TOOL /bin/false CACHE FILEPATH "")
