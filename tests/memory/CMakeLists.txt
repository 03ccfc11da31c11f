# A program of its own, because it replaces the allocator.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
poolkit_add_test_program(poolkit_memory_tests ${sources} ../c/support.cc)
target_include_directories(poolkit_memory_tests PRIVATE ..)
target_link_options(poolkit_memory_tests PRIVATE LINKER:--wrap=posix_memalign,--wrap=free)
poolkit_discover_tests(poolkit_memory_tests)
