# Turns the CUDA language on if POOLKIT_CUDA asks for it, and sets POOLKIT_HAS_CUDA.

set(POOLKIT_HAS_CUDA OFF)
if(NOT POOLKIT_CUDA)
  return()
endif()
string(TOUPPER "${POOLKIT_CUDA}" cuda_wish)

# These are the places where CMake looks.
find_program(poolkit_nvcc nvcc PATHS ENV CUDA_PATH PATH_SUFFIXES bin NO_CACHE)
if(NOT CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "" AND NOT poolkit_nvcc)
  if(NOT cuda_wish STREQUAL "AUTO")
    message(FATAL_ERROR "POOLKIT_CUDA is on, but there is no nvcc. Put it on the PATH, or set "
                        "CMAKE_CUDA_COMPILER.")
  endif()
  message(STATUS "No nvcc was found, so poolkit is built without CUDA")
  return()
endif()

# nvcc would take the gcc on the PATH, whose standard library may not be that of the other objects.
if(NOT CMAKE_CUDA_COMPILER_LOADED AND NOT CMAKE_CUDA_HOST_COMPILER AND NOT CMAKE_CXX_COMPILER_ARG1)
  set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
endif()

# A failure of enable_language cannot be caught, so a small project of its own goes first. Only its
# success is remembered, since the user may mend the toolchain.
if(NOT POOLKIT_CUDA_WORKS)
  set(probe "${PROJECT_BINARY_DIR}/CMakeFiles/cuda_probe")
  file(REMOVE_RECURSE "${probe}")
  set(settings "")
  foreach(name MAKE_PROGRAM TOOLCHAIN_FILE CXX_COMPILER CXX_COMPILER_ARG1 CXX_FLAGS CUDA_COMPILER
               CUDA_HOST_COMPILER CUDA_FLAGS CUDA_ARCHITECTURES)
    if(CMAKE_${name})
      string(APPEND settings "set(CMAKE_${name} [==[${CMAKE_${name}}]==] CACHE STRING \"\")\n")
    endif()
  endforeach()
  file(WRITE "${probe}/settings.cmake" "${settings}")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -G "${CMAKE_GENERATOR}" -C "${probe}/settings.cmake"
            -S "${CMAKE_CURRENT_LIST_DIR}/cuda_probe" -B "${probe}"
    RESULT_VARIABLE failure OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(NOT failure)
    execute_process(COMMAND "${CMAKE_COMMAND}" --build "${probe}"
                    RESULT_VARIABLE failure OUTPUT_VARIABLE log ERROR_VARIABLE log)
  endif()
  if(failure)
    file(WRITE "${probe}.log" "${log}")
    string(REGEX MATCH "(poolkit needs|#error|error:|nvcc fatal)[^\n]*" reason "${log}")
    if(NOT reason)
      set(reason "CMake could not use it")
    endif()
    string(CONCAT advice "\n  ${reason}\nThe whole log is ${probe}.log. CMAKE_CUDA_COMPILER and "
                         "CMAKE_CUDA_HOST_COMPILER choose other compilers.")
    if(NOT cuda_wish STREQUAL "AUTO")
      message(FATAL_ERROR "POOLKIT_CUDA is on, but nvcc cannot build poolkit:${advice}")
    endif()
    message(WARNING "poolkit is built without CUDA, because nvcc cannot build it:${advice}")
    return()
  endif()
  set(POOLKIT_CUDA_WORKS ON CACHE INTERNAL "")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/cuda_language.cmake")
set(POOLKIT_HAS_CUDA ON)
