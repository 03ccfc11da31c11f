# A host program with a CUDA runtime of its own, beside the one inside the shared library. It needs
# a GPU, so CTest does not know it.
add_executable(poolkit_isolation host_test.cu ${PROJECT_SOURCE_DIR}/tests/c_api/support.cc)
target_include_directories(poolkit_isolation PRIVATE ${PROJECT_SOURCE_DIR}/tests/c_api)
target_link_libraries(poolkit_isolation PRIVATE poolkit poolkit_cuda_runtime poolkit_warnings
                                                GTest::gtest_main)
set_target_properties(poolkit_isolation PROPERTIES RUNTIME_OUTPUT_DIRECTORY ../..)
