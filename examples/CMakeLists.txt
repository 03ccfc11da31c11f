add_executable(poolkit_example edge_cases.cc)
target_link_libraries(poolkit_example PRIVATE poolkit::poolkit poolkit_warnings)
if(POOLKIT_BUILD_TESTS)
  add_test(NAME example COMMAND poolkit_example)
endif()

add_executable(poolkit_c_example pool_and_find.c)
target_link_libraries(poolkit_c_example PRIVATE poolkit::poolkit poolkit_warnings)
if(POOLKIT_BUILD_TESTS)
  add_test(NAME c_example COMMAND poolkit_c_example)

  # So that its CUDA half runs where there is no GPU.
  add_executable(poolkit_c_example_on_emulator pool_and_find.c)
  target_link_libraries(poolkit_c_example_on_emulator PRIVATE poolkit_on_emulator poolkit_warnings)
  add_test(NAME c_example_on_emulator COMMAND poolkit_c_example_on_emulator)
  set_tests_properties(c_example_on_emulator PROPERTIES FAIL_REGULAR_EXPRESSION "skipped")
endif()
