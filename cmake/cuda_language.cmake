# Enables CUDA and provides the target poolkit_cuda_runtime, or stops with an error.

# CMake would cache nvcc's default architecture, which only a parent project needs.
if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES OFF)
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
if(NOT DEFINED CMAKE_CUDA_COMPILER_LAUNCHER)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
enable_language(CUDA)

# cudaGetDriverEntryPointByVersion came with 12.5.
if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.5)
  message(FATAL_ERROR "poolkit needs nvcc 12.5 or later, but found ${CMAKE_CUDA_COMPILER_ID} "
                      "${CMAKE_CUDA_COMPILER_VERSION}")
endif()

set(known_architectures 75 80 90)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND known_architectures 100 120)
endif()
set(POOLKIT_CUDA_MACHINE_CODE "${known_architectures}"
    CACHE STRING "The GPUs that get machine code; those from sm_80 on also get PTX")

# The kernels need sm_75, and that default may be older.
list(FILTER CMAKE_CUDA_ARCHITECTURES EXCLUDE REGEX "^([1-6][0-9]|7[0-4])(-|$)")
set(cuda_targets "")
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  # The kernels use nothing newer than sm_80, so one PTX serves all later GPUs, in half the time that
  # CMake's own list of architectures would take.
  foreach(architecture ${POOLKIT_CUDA_MACHINE_CODE})
    if(architecture LESS 80)
      list(APPEND cuda_targets -gencode=arch=compute_${architecture},code=sm_${architecture})
    else()
      list(APPEND cuda_targets -gencode=arch=compute_80,code=sm_${architecture})
    endif()
  endforeach()
  list(APPEND cuda_targets -gencode=arch=compute_80,code=compute_80)
endif()

# Compressed, the kernels take a third of the space.
list(APPEND cuda_targets -Xfatbin=-compress-all)

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
# CMake knows nvcc's flag only from 3.25.2 on.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

find_library(POOLKIT_CUDA_RUNTIME cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES}
             REQUIRED)
add_library(poolkit_cuda_runtime INTERFACE)
target_include_directories(poolkit_cuda_runtime SYSTEM
                           INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(poolkit_cuda_runtime INTERFACE ${POOLKIT_CUDA_RUNTIME} Threads::Threads
                                                     ${CMAKE_DL_LIBS} rt)
target_compile_options(
  poolkit_cuda_runtime
  INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr ${cuda_targets}>)
