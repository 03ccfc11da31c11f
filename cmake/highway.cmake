# Provides the target hwy::hwy: the system's Highway if there is one, else a pinned download.

find_package(hwy 1.0.3 CONFIG QUIET)
if(hwy_FOUND)
  message(STATUS "Using Highway ${hwy_VERSION} from ${hwy_DIR}")
  return()
endif()

set(POOLKIT_HIGHWAY_URL "https://github.com/google/highway/archive/refs/tags/1.2.0.tar.gz"
    CACHE STRING "Where to get Highway if it is not installed")
set(POOLKIT_HIGHWAY_SHA256 "7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343"
    CACHE STRING "Checksum of that archive")
set(archive "${PROJECT_BINARY_DIR}/highway.tar.gz")

# FetchContent is not used, because its failure would not say what to do.
if(EXISTS "${archive}")
  file(SHA256 "${archive}" checksum)
endif()
if(NOT checksum STREQUAL POOLKIT_HIGHWAY_SHA256)
  message(STATUS "Highway is not installed; downloading ${POOLKIT_HIGHWAY_URL}")
  file(DOWNLOAD "${POOLKIT_HIGHWAY_URL}" "${archive}" STATUS outcome INACTIVITY_TIMEOUT 30)
  file(SHA256 "${archive}" checksum)
endif()
if(NOT checksum STREQUAL POOLKIT_HIGHWAY_SHA256)
  file(REMOVE "${archive}")
  list(GET outcome 0 code)
  list(GET outcome 1 reason)
  if(code EQUAL 0)
    set(reason "wrong checksum")
  endif()
  message(
    FATAL_ERROR
      "poolkit needs Highway 1.0.3 or later. It is not installed and the download failed "
      "(${reason}). On Debian or Ubuntu, run:\n  sudo apt-get install libhwy-dev\n")
endif()

set(sources "${PROJECT_BINARY_DIR}/highway")
if(NOT EXISTS "${sources}")
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${sources}")
endif()
file(GLOB root LIST_DIRECTORIES true "${sources}/*")
foreach(part CONTRIB EXAMPLES INSTALL TESTS)
  set(HWY_ENABLE_${part} OFF CACHE BOOL "")
endforeach()
set(HWY_FORCE_STATIC_LIBS ON CACHE BOOL "")
add_subdirectory("${root}" "${PROJECT_BINARY_DIR}/highway-build" EXCLUDE_FROM_ALL)
get_target_property(includes hwy INTERFACE_INCLUDE_DIRECTORIES)
set_target_properties(hwy PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "${includes}")
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()
