# A build that has CUDA makes the same test from the stand-in, so that every build compiles that.
add_executable(poolkit_without_cuda_tests without_cuda_test.cc)
target_compile_options(poolkit_without_cuda_tests PRIVATE -O0)
target_link_libraries(poolkit_without_cuda_tests PRIVATE poolkit_warnings GTest::gtest_main)
if(POOLKIT_HAS_CUDA)
  target_sources(poolkit_without_cuda_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/cuda/absent.cc)
  target_link_libraries(poolkit_without_cuda_tests PRIVATE poolkit_objects)
else()
  target_link_libraries(poolkit_without_cuda_tests PRIVATE poolkit)
endif()
add_test(NAME without_cuda COMMAND poolkit_without_cuda_tests)

if(POOLKIT_HAS_CUDA)
  add_library(poolkit_faults STATIC faults.cu)
  target_link_libraries(poolkit_faults PRIVATE poolkit_cuda_runtime)

  add_library(poolkit_oldest_gpu OBJECT oldest_gpu.cu)
  target_link_libraries(poolkit_oldest_gpu PRIVATE poolkit_cuda_runtime poolkit_headers
                                                   poolkit_warnings)
  target_compile_options(poolkit_oldest_gpu PRIVATE -gencode=arch=compute_75,code=sm_75)
endif()
