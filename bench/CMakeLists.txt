find_package(benchmark REQUIRED)

add_executable(poolkit_kernels kernels.cc inputs.cc)
target_link_libraries(poolkit_kernels PRIVATE poolkit_objects poolkit_cuda poolkit_warnings
                                              benchmark::benchmark)

add_library(poolkit_cuda_kernels_objects OBJECT cuda_kernels.cc inputs.cc)
target_link_libraries(poolkit_cuda_kernels_objects PRIVATE poolkit_objects poolkit_warnings)
# The device does the work.
target_compile_options(poolkit_cuda_kernels_objects PRIVATE -O1)
if(POOLKIT_HAS_CUDA)
  add_executable(poolkit_cuda_kernels)
  target_link_libraries(poolkit_cuda_kernels PRIVATE poolkit_cuda_kernels_objects poolkit_objects
                                                     poolkit_cuda)
endif()
if(TARGET poolkit_emulated)
  add_executable(poolkit_cuda_kernels_on_emulator)
  target_link_libraries(poolkit_cuda_kernels_on_emulator PRIVATE poolkit_cuda_kernels_objects
                                                                 poolkit_objects poolkit_emulated)
endif()

# compare.py loads these with ctypes.
add_library(bench_stream MODULE stream.cc)
target_link_libraries(bench_stream PRIVATE poolkit poolkit_warnings)

find_path(POOLKIT_ONEDNN_INCLUDE oneapi/dnnl/dnnl.hpp HINTS ${PROJECT_SOURCE_DIR}/build/onednn/include)
find_library(POOLKIT_ONEDNN_LIBRARY dnnl HINTS ${PROJECT_SOURCE_DIR}/build/onednn/lib)
if(POOLKIT_ONEDNN_INCLUDE AND POOLKIT_ONEDNN_LIBRARY)
  add_library(bench_onednn MODULE peers/onednn.cc)
  target_include_directories(bench_onednn SYSTEM PRIVATE ${POOLKIT_ONEDNN_INCLUDE})
  target_link_libraries(bench_onednn PRIVATE ${POOLKIT_ONEDNN_LIBRARY} poolkit_warnings)
endif()
