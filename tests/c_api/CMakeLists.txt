# The C ABI, through the shared library alone: the real one, and the one on the emulator.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/emulated_test\\.cc$")
poolkit_join(sources ${sources})
add_library(poolkit_c_test_settings INTERFACE)
target_include_directories(poolkit_c_test_settings INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(poolkit_c_test_settings INTERFACE poolkit_warnings GTest::gtest_main)
target_compile_options(poolkit_c_test_settings INTERFACE -O0)
add_library(poolkit_c_test_objects OBJECT ${sources} frozen.c)
target_link_libraries(poolkit_c_test_objects PUBLIC poolkit_c_test_settings)

add_executable(poolkit_c_tests)
target_link_libraries(poolkit_c_tests PRIVATE poolkit_c_test_objects poolkit)
add_test(NAME c_abi COMMAND poolkit_c_tests)

if(NOT POOLKIT_TEST_EMULATOR)
  return()
endif()
add_executable(poolkit_c_tests_on_emulator emulated_test.cc)
target_link_libraries(poolkit_c_tests_on_emulator PRIVATE poolkit_c_test_objects
                                                          poolkit_on_emulator poolkit_emulated_runtime)
add_test(NAME c_abi_on_emulator COMMAND poolkit_c_tests_on_emulator)
