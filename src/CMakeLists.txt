# The objects are a target of their own so that tests and benchmarks can reach the kernel lists,
# which the shared library hides.
add_library(
  poolkit_objects OBJECT
  cpu/micro_convert.cc
  cpu/micro_move.cc
  cpu/micro_reduce.cc
  cpu/micro_winners.cc
  core/default_executor.cc
  core/dtype.cc
  core/errors.cc
  core/layout.cc
  core/memory.cc
  core/overlap.cc
  core/permute_geometry.cc
  core/shape.cc
  core/tensor.cc
  core/thread_pool.cc
  core/window_geometry.cc
  cpu/info.cc
  cpu/ladder.cc
  cpu/permute.cc
  cpu/permute_kernels.cc
  cpu/tiling.cc
  cpu/window.cc
  cpu/window_average_grad.cc
  cpu/window_axiswise.cc
  cpu/window_bands.cc
  cpu/window_cost.cc
  cpu/window_direct.cc
  cpu/window_divide.cc
  cpu/window_general.cc
  cpu/window_kernels.cc
  cpu/window_problem.cc
  cpu/window_scatter.cc
  cpu/window_separable.cc
  cpu/window_slide.cc
  cpu/window_spread.cc
  ops/names.cc
  ops/one_call.cc
  ops/operands.cc
  ops/plan.cc
  ops/pool.cc
  ops/pool_options.cc
  ops/problem_string.cc
  ops/rearrange.cc)

# The kernels keep vectors in arrays, which rules out the targets whose vectors have no fixed size.
# Arm processors that have those use NEON. The x86 targets left out add build time but no speed.
set(disabled HWY_SSSE3 HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128 HWY_RVV HWY_AVX3_DL)
if(NOT hwy_FOUND OR hwy_VERSION VERSION_GREATER_EQUAL 1.1.0)
  list(APPEND disabled HWY_AVX3_ZEN4 HWY_AVX3_SPR)
endif()
if(hwy_VERSION VERSION_GREATER_EQUAL 1.3.0)
  list(APPEND disabled HWY_AVX10_2)
endif()
list(APPEND disabled ${POOLKIT_DISABLED_TARGETS})
list(JOIN disabled "|" disabled)

target_include_directories(poolkit_objects PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                  ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(
  poolkit_objects
  PUBLIC "HWY_DISABLED_TARGETS=(${disabled})"
  PRIVATE POOLKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  poolkit_objects
  PUBLIC hwy::hwy Threads::Threads
  PRIVATE poolkit_warnings)

add_library(poolkit SHARED)
add_library(poolkit::poolkit ALIAS poolkit)
target_link_libraries(poolkit PRIVATE poolkit_objects)
target_include_directories(poolkit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(poolkit PUBLIC cxx_std_20)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The default pool's threads outlive any dlclose.
  target_link_options(poolkit PRIVATE LINKER:-z,nodelete)
endif()
