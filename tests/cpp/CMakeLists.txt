find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cc support/*.cc)
add_executable(poolkit_tests ${sources})
target_include_directories(poolkit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(poolkit_tests PRIVATE poolkit_objects poolkit_warnings GTest::gtest_main)
# Full optimization doubles the time to build the tests and gains them little.
target_compile_options(poolkit_tests PRIVATE -O1)
gtest_discover_tests(poolkit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 1800)
