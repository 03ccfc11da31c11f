# Without Clang these are not built, but the linter still finds their flags.
add_library(poolkit_fuzz_support OBJECT EXCLUDE_FROM_ALL choices.cc start.cc)
target_link_libraries(poolkit_fuzz_support PRIVATE poolkit_test_settings)

# libFuzzer wants each seed in a file of its own.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS problem_strings.txt)
file(STRINGS problem_strings.txt seeds)
foreach(seed IN LISTS seeds)
  string(MD5 name "${seed}")
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/seeds/problem_string/${name}" "${seed}")
endforeach()

# `runs` is the length of the short, seeded run that CTest makes. `make fuzz` makes the long one.
function(add_fuzzer name runs)
  add_library(poolkit_fuzz_${name}_object OBJECT EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(poolkit_fuzz_${name}_object PRIVATE poolkit_test_settings)
  if(NOT POOLKIT_BUILD_FUZZERS)
    return()
  endif()
  poolkit_add_test_program(poolkit_fuzz_${name})
  target_link_libraries(poolkit_fuzz_${name} PRIVATE poolkit_fuzz_${name}_object poolkit_fuzz_support)
  target_link_options(poolkit_fuzz_${name} PRIVATE -fsanitize=fuzzer ${ARGN})
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/seeds/${name}")
  add_test(NAME Fuzz.${name}
           COMMAND "${PROJECT_SOURCE_DIR}/scripts/fuzz.sh" "${PROJECT_BINARY_DIR}" ${name} -seed=1
                   -runs=${runs})
endfunction()

add_fuzzer(plan_and_run 8000)
add_fuzzer(problem_string 30000)
add_fuzzer(graph 8000 LINKER:--wrap=posix_memalign)
