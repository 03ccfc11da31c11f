// Without this, a sanitizer ends the process where `malloc` would return null.

// NOLINTBEGIN(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }
extern "C" const char* __tsan_default_options() { return "allocator_may_return_null=1"; }
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)
