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
list(JOIN disabled "|" highway_disabled_targets)
