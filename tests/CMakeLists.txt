find_package(GTest REQUIRED)
include(GoogleTest)

add_library(poolkit_test_settings INTERFACE)
target_include_directories(poolkit_test_settings INTERFACE .)
target_link_libraries(poolkit_test_settings INTERFACE poolkit_objects poolkit_warnings GTest::gtest)
if(POOLKIT_SANITIZERS)
  target_compile_definitions(poolkit_test_settings INTERFACE POOLKIT_TEST_SANITIZED)
endif()
# The tests' own bodies take far longer to optimize than to run. Clang's -Og is its -O1.
set(barely $<IF:$<CXX_COMPILER_ID:GNU>,-Og,-O0>)
target_compile_options(poolkit_test_settings
                       INTERFACE $<IF:$<BOOL:$<TARGET_PROPERTY:POOLKIT_OPTIMIZED>>,-O1,${barely}>)

# The oracles and comparisons, which are where the time goes.
poolkit_find_sources(sources support/*.cc)
add_library(poolkit_test_support OBJECT ${sources})
target_link_libraries(poolkit_test_support PRIVATE poolkit_test_settings)
set_target_properties(poolkit_test_support PROPERTIES POOLKIT_OPTIMIZED ON)
if(NOT POOLKIT_TEST_EMULATOR)
  target_compile_definitions(poolkit_test_support PRIVATE POOLKIT_TEST_NO_CUDA)
endif()

# Makes a program of the library's own objects, with CUDA on the emulator if that is built.
function(poolkit_add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(
    ${name} PRIVATE poolkit_test_support poolkit_test_settings poolkit_objects
                    $<IF:$<BOOL:${POOLKIT_TEST_EMULATOR}>,poolkit_emulated,poolkit_cuda>)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endfunction()

# Makes each of a program's GoogleTest tests one of CTest's.
function(poolkit_discover_tests name)
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 1800)
endfunction()

# They run on the CPU and on CUDA, so cuda/ links them once more, for a real GPU.
poolkit_find_sources(sources core/*.cc cpu/*.cc graph/*.cc ops/*.cc)
add_library(poolkit_test_objects OBJECT ${sources})
target_link_libraries(poolkit_test_objects PRIVATE poolkit_test_settings)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(poolkit_test_objects PRIVATE POOLKIT_TEST_UNDER_QEMU)
endif()
poolkit_add_test_program(poolkit_tests)
target_link_libraries(poolkit_tests PRIVATE poolkit_test_objects)
poolkit_discover_tests(poolkit_tests)

add_subdirectory(library)
if(POOLKIT_TEST_EMULATOR)
  add_subdirectory(cuda)
endif()
add_subdirectory(c_api)
add_subdirectory(memory)
add_subdirectory(fuzz)
