// By default a sanitizer ends the process where `malloc` would return null. The tests' tensors are
// small, so a short quarantine holds many of them, and it stays in the cache.

// NOLINTBEGIN(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:quarantine_size_mb=32";
}
extern "C" const char* __tsan_default_options() { return "allocator_may_return_null=1"; }
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)
