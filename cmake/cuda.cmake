# Turns the CUDA language on if POOLKIT_CUDA asks for it, and sets POOLKIT_HAS_CUDA.

set(POOLKIT_HAS_CUDA OFF)
if(NOT POOLKIT_CUDA)
  return()
endif()

include(CheckLanguage)
if(NOT CMAKE_CUDA_COMPILER)
  # An earlier failure is not final, since nvcc may have been installed since.
  unset(CMAKE_CUDA_COMPILER CACHE)
  check_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  if(NOT POOLKIT_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "POOLKIT_CUDA is on, but there is no working nvcc. Put it on the PATH, or "
                        "set CMAKE_CUDA_COMPILER.")
  endif()
  message(STATUS "No nvcc was found, so poolkit is built without CUDA")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # The kernels use nothing newer than sm_80 has, so one PTX serves both, in half the time that
  # CMake's own list of architectures would take.
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  set(POOLKIT_CUDA_TARGETS -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_80,code=sm_90
                           -gencode=arch=compute_80,code=compute_80)
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
if(NOT DEFINED CMAKE_CUDA_COMPILER_LAUNCHER)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
enable_language(CUDA)

# cudaGetDriverEntryPointByVersion came with 12.5.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.5)
  set(complaint "poolkit needs nvcc 12.5 or later, but found ${CMAKE_CUDA_COMPILER_VERSION}")
  if(NOT POOLKIT_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "${complaint}")
  endif()
  message(WARNING "${complaint}, so it is built without CUDA")
  return()
endif()

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
# CMake knows nvcc's flag only from 3.25.2 on.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

find_library(POOLKIT_CUDA_RUNTIME cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
add_library(poolkit_cuda_runtime INTERFACE)
target_include_directories(poolkit_cuda_runtime SYSTEM
                           INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(poolkit_cuda_runtime INTERFACE ${POOLKIT_CUDA_RUNTIME} Threads::Threads
                                                     ${CMAKE_DL_LIBS} rt)
target_compile_options(
  poolkit_cuda_runtime INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr
                                 ${POOLKIT_CUDA_TARGETS}>)
set(POOLKIT_HAS_CUDA ON)
