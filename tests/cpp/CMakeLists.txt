find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(
  poolkit_tests
  support/check.cc
  support/oracle.cc
  support/test_tensor.cc
  executor_test.cc
  gradient_test.cc
  huge_test.cc
  one_call_test.cc
  pool_oracle_test.cc
  precision_test.cc
  problem_string_test.cc
  rearrange_oracle_test.cc
  tensor_check_test.cc
  validation_test.cc)
target_include_directories(poolkit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(poolkit_tests PRIVATE poolkit_objects poolkit_warnings GTest::gtest_main)
# Full optimization doubles the time to build the tests and gains them little.
target_compile_options(poolkit_tests PRIVATE -O1)
gtest_discover_tests(poolkit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 1800)
