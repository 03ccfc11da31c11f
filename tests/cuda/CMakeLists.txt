# The back end, compiled for the host against the emulator's headers. It is never installed.
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

add_library(poolkit_emulated_runtime INTERFACE)
target_include_directories(poolkit_emulated_runtime INTERFACE emulator/include)

poolkit_find_sources(emulator_sources emulator/*.cc)
set_source_files_properties(${POOLKIT_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)
add_library(poolkit_emulated OBJECT ${POOLKIT_CUDA_SOURCES} ${emulator_sources})
target_link_libraries(poolkit_emulated PUBLIC poolkit_headers Boost::context
                      PRIVATE poolkit_emulated_runtime poolkit_warnings)
if(POOLKIT_SANITIZERS MATCHES address)
  target_compile_definitions(poolkit_emulated PRIVATE POOLKIT_TEST_ADDRESS_SANITIZER)
endif()
# Assertions check alignment, which a GPU enforces. Kernels read memory as words of any type.
target_compile_options(poolkit_emulated PRIVATE -O1 -UNDEBUG -fno-strict-aliasing -ffp-contract=off)

# Tests that call the runtime themselves are compiled once for each runtime.
poolkit_find_sources(runtime_tests runtime/*.cc)
poolkit_find_sources(emulated_tests emulated/*.cc emulated/*.cu)
set_source_files_properties(${emulated_tests} PROPERTIES LANGUAGE CXX)
file(GLOB portable_tests CONFIGURE_DEPENDS *.cc permute/*.cc sample/*.cc window/*.cc)
poolkit_join(portable_tests ${portable_tests})
add_library(poolkit_cuda_test_objects OBJECT ${portable_tests})
target_link_libraries(poolkit_cuda_test_objects PRIVATE poolkit_test_settings)

add_library(poolkit_emulated_test_objects OBJECT ${runtime_tests} ${emulated_tests})
target_include_directories(poolkit_emulated_test_objects PRIVATE .)
target_link_libraries(poolkit_emulated_test_objects PRIVATE poolkit_test_settings
                                                            poolkit_emulated_runtime)
target_link_libraries(poolkit_tests PRIVATE poolkit_emulated_test_objects poolkit_cuda_test_objects)

# The shared library on the emulator, for tests of the C ABI and of Python. It also exports the
# emulated runtime.
add_library(poolkit_on_emulator SHARED)
target_link_libraries(poolkit_on_emulator PRIVATE poolkit_objects poolkit_emulated)
target_include_directories(poolkit_on_emulator PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_target_properties(poolkit_on_emulator PROPERTIES OUTPUT_NAME poolkit SOVERSION 0)

if(POOLKIT_HAS_CUDA)
  # The same tests on the real runtime. They need a GPU, so CTest does not know them.
  add_executable(poolkit_gpu_tests ${runtime_tests})
  target_include_directories(poolkit_gpu_tests PRIVATE .)
  target_link_libraries(
    poolkit_gpu_tests
    PRIVATE poolkit_test_objects poolkit_cuda_test_objects poolkit_test_support
            poolkit_test_settings poolkit_objects poolkit_cuda poolkit_cuda_runtime GTest::gtest_main)
  set_target_properties(poolkit_gpu_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
  add_subdirectory(isolation)
endif()

# The emulator does catch an empty launch: without the helper's guard, that test fails.
set(helper "${PROJECT_SOURCE_DIR}/src/cuda/runtime/launch.cu")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${helper}")
file(READ "${helper}" guarded)
string(REPLACE "if (launch.blocks == 0) return {};" "" unguarded "${guarded}")
file(CONFIGURE OUTPUT unguarded_launch.cc CONTENT "${unguarded}" @ONLY)
set_source_files_properties(emulated/launch_test.cu PROPERTIES LANGUAGE CXX)
add_executable(
  poolkit_unguarded emulated/launch_test.cu ${CMAKE_CURRENT_BINARY_DIR}/unguarded_launch.cc
                    $<FILTER:$<TARGET_OBJECTS:poolkit_emulated>,EXCLUDE,/launch\\.cu\\.>)
target_include_directories(poolkit_unguarded PRIVATE .)
target_link_libraries(poolkit_unguarded PRIVATE poolkit_test_settings poolkit_objects Boost::context
                                                poolkit_emulated_runtime GTest::gtest_main)
add_test(NAME Launch.WithoutItsGuardAnEmptyGridFails
         COMMAND poolkit_unguarded --gtest_filter=Launch.AnEmptyGridIsSkipped)
set_tests_properties(
  Launch.WithoutItsGuardAnEmptyGridFails
  PROPERTIES PASS_REGULAR_EXPRESSION "could not launch kernel number_blocks: invalid configuration")
