# A program of its own, because it replaces the allocator.
poolkit_find_sources(sources *.cc)
poolkit_add_test_program(poolkit_memory_tests ${sources} ../c_api/support.cc)
target_link_options(poolkit_memory_tests PRIVATE LINKER:--wrap=posix_memalign,--wrap=free)
poolkit_discover_tests(poolkit_memory_tests)
