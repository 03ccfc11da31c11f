# Has Highway compiled into the library, from the archive that `scripts/setup.sh` fetches.

cmake_path(SET tools NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../build")
file(SHA256 "${tools}/highway-source/highway.tar.gz" source_checksum)
set(POOLKIT_HIGHWAY_URL "file://${tools}/highway-source/highway.tar.gz" CACHE STRING "")
set(POOLKIT_HIGHWAY_SHA256 "${source_checksum}" CACHE STRING "")
set(CMAKE_DISABLE_FIND_PACKAGE_hwy ON)
