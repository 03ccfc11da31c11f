add_library(poolkit_headers INTERFACE)
target_include_directories(poolkit_headers INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                     ${CMAKE_CURRENT_SOURCE_DIR})

if(WIN32)
  add_compile_definitions(POOLKIT_BUILDING_DLL)
endif()

# The micro-kernels are compiled once for each SIMD target, so they cannot be joined.
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS cpu/*.cc)
set(cpu_sources ${simd_sources})
list(FILTER simd_sources INCLUDE REGEX "/simd/[^/]*$")
list(REMOVE_ITEM cpu_sources ${simd_sources})
# In a larger unit GCC inlines less, which makes some of the engines' scalar loops three times slower.
if(POOLKIT_SANITIZERS)
  poolkit_join(cpu_sources ${cpu_sources})
else()
  # Without this, the speed of a short loop changes by several percent with where the linker puts it.
  set_source_files_properties(${simd_sources} PROPERTIES COMPILE_OPTIONS -falign-functions=64)
endif()
poolkit_find_sources(graph_sources graph/*.cc)
poolkit_find_sources(sources c_api/*.cc core/*.cc ops/*.cc)
list(APPEND sources ${cpu_sources} ${graph_sources})

# The objects are a target of their own so that tests and benchmarks can reach the kernel lists,
# which the shared library hides. The window's micro-kernels take longest, so they start first.
list(REVERSE simd_sources)
add_library(poolkit_objects OBJECT ${simd_sources} ${sources})

# Graphs touch no element themselves, and are large when fully optimized.
set_source_files_properties(${graph_sources} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)

# The fuzzers follow all branches but those of the micro-kernels, where that would cost the most.
if(POOLKIT_BUILD_FUZZERS)
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS
                                                 -fsanitize-coverage=inline-8bit-counters,pc-table)
endif()
if(use_after_return)
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${use_after_return}=runtime)
endif()

include("${PROJECT_SOURCE_DIR}/cmake/highway_targets.cmake")
set(targets "HWY_DISABLED_TARGETS=(${highway_disabled_targets})")
# The other objects are then the same in every build, and ccache shares them.
set_property(SOURCE ${simd_sources} PROPERTY COMPILE_DEFINITIONS "${targets}")
target_compile_definitions(poolkit_objects INTERFACE "${targets}"
                           PRIVATE POOLKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  poolkit_objects
  PUBLIC poolkit_headers hwy::hwy Threads::Threads
  PRIVATE poolkit_warnings)

# Whatever links poolkit_objects links this too, or else the tests' emulated build of the same files.
# One test replaces launch.cu, so that is not joined.
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS cuda/*.cu cuda/*.cc)
list(FILTER cuda_sources EXCLUDE REGEX "/(absent\\.cc|launch\\.cu)$")
poolkit_join(cuda_sources ${cuda_sources})
list(APPEND cuda_sources "${CMAKE_CURRENT_SOURCE_DIR}/cuda/runtime/launch.cu")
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
target_link_libraries(poolkit PRIVATE $<BUILD_INTERFACE:poolkit_objects>
                                      $<BUILD_INTERFACE:poolkit_cuda>)
target_include_directories(poolkit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# A project in C alone knows no C++ compiler, and so none of its features.
target_compile_features(poolkit INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
# Once installed, it still finds a Highway that is outside the system's folders.
set_target_properties(poolkit PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# A wheel cannot hold the links that come with a version.
if(NOT SKBUILD)
  set_target_properties(poolkit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The default pool's threads outlive any dlclose.
  target_link_options(poolkit PRIVATE LINKER:-z,nodelete)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  target_link_options(poolkit PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(poolkit PROPERTIES LINK_DEPENDS "${exports}")
endif()
