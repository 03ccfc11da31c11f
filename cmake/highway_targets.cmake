# Sets highway_disabled_targets, the value for HWY_DISABLED_TARGETS.

# The kernels keep vectors in arrays, which rules out the targets whose vectors have no fixed size.
# Arm processors that have those use NEON. The x86 targets left out add build time but no speed.
# Each Highway version has its own set, so the names come from its header.
get_target_property(highway_includes hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
string(REGEX REPLACE "\\$<BUILD_INTERFACE:([^>]*)>" "\\1" highway_includes "${highway_includes}")
find_file(highway_targets hwy/detect_targets.h HINTS ${highway_includes} NO_CACHE
          NO_CMAKE_FIND_ROOT_PATH REQUIRED)
file(STRINGS "${highway_targets}" disabled
     REGEX "^#define HWY_(SSSE3|AVX3_|AVX10|SVE|RVV)[A-Z0-9_]* +\\(1LL << ")
list(TRANSFORM disabled REPLACE "^#define ([A-Z0-9_]+).*" "\\1")
list(FILTER disabled INCLUDE REGEX "^HWY_[A-Z0-9_]+$")
list(APPEND disabled ${POOLKIT_DISABLED_TARGETS})

# A build for tests or for the demo needs no target that this machine cannot run.
if(POOLKIT_HOST_TARGETS AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  include(CheckCXXSourceRuns)
  set(targets HWY_AVX3 HWY_AVX2 HWY_SSE4)
  set(features avx512vl avx2 sse4.2)
  set(wanted ${POOLKIT_HOST_TARGETS})
  foreach(target feature IN ZIP_LISTS targets features)
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"${feature}\"); }"
                          POOLKIT_RUNS_${target})
    if(POOLKIT_RUNS_${target} AND wanted GREATER 0)
      math(EXPR wanted "${wanted} - 1")
    else()
      list(APPEND disabled ${target})
    endif()
  endforeach()
endif()
list(JOIN disabled "|" highway_disabled_targets)
