find_package(GTest REQUIRED)
include(GoogleTest)

add_library(poolkit_test_settings INTERFACE)
target_include_directories(poolkit_test_settings INTERFACE cpp)
target_link_libraries(poolkit_test_settings INTERFACE poolkit_objects poolkit_warnings GTest::gtest)
# The tests' own bodies take far longer to optimize than to run.
target_compile_options(poolkit_test_settings INTERFACE -Og)

# They run on the CPU and on CUDA, so the programs are made in cuda/: one for each runtime.
file(GLOB sources CONFIGURE_DEPENDS cpp/*.cc cpp/support/*.cc)
add_library(poolkit_test_objects OBJECT ${sources})
target_link_libraries(poolkit_test_objects PRIVATE poolkit_test_settings)
# The oracles and comparisons are where the time goes.
file(GLOB support CONFIGURE_DEPENDS cpp/support/*.cc)
set_source_files_properties(${support} PROPERTIES COMPILE_OPTIONS -O1)

add_subdirectory(library)
add_subdirectory(cuda)
add_subdirectory(c)
