cmake_minimum_required(VERSION 3.22)
project(
  poolkit
  VERSION 0.2.0
  DESCRIPTION "Fast pooling, median filters, morphology and rolling windows"
  LANGUAGES CXX)

option(POOLKIT_BUILD_TESTS "Build the C++ tests (needs GoogleTest)" OFF)
option(POOLKIT_TEST_EMULATOR "Also test the CUDA back end, on an emulator (needs Boost.Context)" ON)
option(POOLKIT_BUILD_FUZZERS "Build the fuzz targets with the tests (needs Clang)" OFF)
option(POOLKIT_BUILD_EXAMPLES "Build the C and C++ examples" OFF)
option(POOLKIT_BUILD_BENCHMARKS "Build the benchmarks (needs Google Benchmark)" OFF)
option(POOLKIT_BUILD_PYTHON "Build the Python module (needs nanobind)" OFF)
option(POOLKIT_INSTALL "Install the library and its headers" ${PROJECT_IS_TOP_LEVEL})
option(POOLKIT_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(POOLKIT_PRECOMPILE_HEADERS "Build the tests sooner, with precompiled headers" OFF)
option(POOLKIT_JOIN_SOURCES "Build sooner, with the files of a folder in one translation unit" ON)
set(POOLKIT_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for if there is nvcc")
set(POOLKIT_SANITIZERS "" CACHE STRING "Value for -fsanitize=, such as address,undefined")
set(POOLKIT_DISABLED_TARGETS "" CACHE STRING "More Highway targets to leave out, such as HWY_AVX3")
set(POOLKIT_HOST_TARGETS "" CACHE STRING "Build only this many of the best x86 targets that run here")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(MSVC)
  message(FATAL_ERROR "poolkit needs 128-bit integers. On Windows, use MinGW-w64's GCC or Clang.")
endif()
# A multiply and an add are fused only where the source says so. Otherwise the compiler and the
# processor would decide which pixel a box's edge falls on.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>
                    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-ffp-contract=off>)

find_package(Threads REQUIRED)
include(cmake/sources.cmake)
include(cmake/highway.cmake)
include(cmake/cuda.cmake)
if(POOLKIT_BUILD_TESTS OR POOLKIT_BUILD_EXAMPLES)
  # They use the C ABI from the oldest C that it promises to suit.
  set(CMAKE_C_STANDARD 99)
  set(CMAKE_C_EXTENSIONS OFF)
  enable_language(C)
endif()

if(POOLKIT_SANITIZERS)
  add_compile_options(-fsanitize=${POOLKIT_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${POOLKIT_SANITIZERS})
  # Allocating registers loop by loop takes GCC a third of its time on instrumented micro-kernels.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fira-region=one>)
endif()
# Clang's search for uses after return doubles the time of the innermost loops and of the emulator, so
# only the code that src/ names has it.
if(POOLKIT_SANITIZERS MATCHES address AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set(use_after_return -fsanitize-address-use-after-return)
  add_compile_options(${use_after_return}=never)
endif()

add_library(poolkit_warnings INTERFACE)
set(fatal $<BOOL:${POOLKIT_WARNINGS_AS_ERRORS}>)
target_compile_options(
  poolkit_warnings
  INTERFACE $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wpedantic -Wshadow $<${fatal}:-Werror>>
            # GCC takes a joined source for a header, where its anonymous types would be a mistake.
            $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>
            $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warn-on-local-memory-usage
                                        $<${fatal}:--Werror=all-warnings>>)

add_subdirectory(src)
if(POOLKIT_INSTALL)
  include(cmake/install.cmake)
endif()
if(POOLKIT_BUILD_PYTHON)
  add_subdirectory(python)
  add_subdirectory(adapters)
endif()
if(POOLKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(POOLKIT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(POOLKIT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(POOLKIT_PRECOMPILE_HEADERS)
  include(cmake/precompile.cmake)
endif()
