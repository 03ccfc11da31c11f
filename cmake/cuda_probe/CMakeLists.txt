# Builds only if nvcc and the host compiler can build poolkit together. See ../cuda.cmake.
cmake_minimum_required(VERSION 3.22)
project(cuda_probe LANGUAGES CXX)

find_package(Threads REQUIRED)
set(POOLKIT_CUDA_MACHINE_CODE "" CACHE STRING "PTX alone is quicker to build")
include(../cuda_language.cmake)

add_executable(probe main.cc probe.cu)
target_link_libraries(probe PRIVATE poolkit_cuda_runtime)
