add_library(poolkit_headers INTERFACE)
target_include_directories(poolkit_headers INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                     ${CMAKE_CURRENT_SOURCE_DIR})

# The objects are a target of their own so that tests and benchmarks can reach the kernel lists,
# which the shared library hides.
# The micro-kernels take longest to compile, so they start first.
file(GLOB micro_sources CONFIGURE_DEPENDS cpu/micro_*.cc)
file(GLOB sources CONFIGURE_DEPENDS c_api/*.cc core/*.cc cpu/*.cc graph/*.cc ops/*.cc)
list(REMOVE_ITEM sources ${micro_sources})
add_library(poolkit_objects OBJECT ${micro_sources} ${sources})

# Graphs touch no element themselves, and are large when fully optimized.
file(GLOB graph_sources CONFIGURE_DEPENDS graph/*.cc)
set_source_files_properties(${graph_sources} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)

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
list(JOIN disabled "|" disabled)

target_compile_definitions(
  poolkit_objects
  PUBLIC "HWY_DISABLED_TARGETS=(${disabled})"
  PRIVATE POOLKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  poolkit_objects
  PUBLIC poolkit_headers hwy::hwy Threads::Threads
  PRIVATE poolkit_warnings)

# Whatever links poolkit_objects links this too, or else the tests' emulated build of the same files.
file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu cuda/*.cc)
list(FILTER cuda_sources EXCLUDE REGEX "/absent\\.cc$")
set(POOLKIT_CUDA_SOURCES ${cuda_sources} PARENT_SCOPE)
if(POOLKIT_HAS_CUDA)
  add_library(poolkit_cuda OBJECT ${cuda_sources})
  target_link_libraries(poolkit_cuda PRIVATE poolkit_cuda_runtime)
else()
  add_library(poolkit_cuda OBJECT cuda/absent.cc)
endif()
target_link_libraries(poolkit_cuda PRIVATE poolkit_headers poolkit_warnings)

add_library(poolkit SHARED)
add_library(poolkit::poolkit ALIAS poolkit)
target_link_libraries(poolkit PRIVATE poolkit_objects poolkit_cuda)
target_include_directories(poolkit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(poolkit PUBLIC cxx_std_20)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The default pool's threads outlive any dlclose.
  target_link_options(poolkit PRIVATE LINKER:-z,nodelete)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  target_link_options(poolkit PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(poolkit PROPERTIES LINK_DEPENDS "${exports}")
endif()
