#include "starvation.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <new>
#include <utility>

#include "support/check.h"

namespace {

std::atomic<bool> is_hungry = false;
// Allocations from the first up to the last of these numbers fail.
std::atomic<int64_t> first_failure = 0;
std::atomic<int64_t> last_failure = -1;
std::atomic<int64_t> attempts = 0;
std::atomic<int64_t> live_blocks = 0;
std::atomic<int64_t> bytes_in_use = 0;
thread_local int64_t most_bytes_in_use = 0;

void* measured(void* memory) {
  const int64_t bytes = bytes_in_use += static_cast<int64_t>(malloc_usable_size(memory));
  most_bytes_in_use = std::max(most_bytes_in_use, bytes);
  return memory;
}

bool grants() {
  if (is_hungry) {
    const int64_t number = attempts++;
    if (number >= first_failure && number <= last_failure) return false;
  }
  ++live_blocks;
  return true;
}

}  // namespace

// The linker's names for the originals and their replacements.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_posix_memalign(void** memory, size_t alignment, size_t bytes);
extern "C" void __real_free(void* memory);

extern "C" int __wrap_posix_memalign(void** memory, size_t alignment, size_t bytes) {
  const int error = grants() ? __real_posix_memalign(memory, alignment, bytes) : ENOMEM;
  if (error == 0) measured(*memory);
  return error;
}

extern "C" void __wrap_free(void* memory) {
  if (memory != nullptr) --live_blocks;
  bytes_in_use -= static_cast<int64_t>(malloc_usable_size(memory));
  __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier)

void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return grants() ? measured(std::malloc(bytes != 0 ? bytes : 1)) : nullptr;
}

void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { __wrap_free(memory); }
void operator delete(void* memory, size_t) noexcept { __wrap_free(memory); }
void operator delete(void* memory, const std::nothrow_t&) noexcept { __wrap_free(memory); }

namespace poolkit::testing {

Hunger::Hunger() { is_hungry = true; }
Hunger::~Hunger() { is_hungry = false; }

int64_t count_allocations(const std::function<void()>& call) {
  last_failure = -1;
  attempts = 0;
  starved(call);
  return attempts;
}

int64_t live_bytes() { return bytes_in_use; }

int64_t peak_bytes(const std::function<void()>& call) {
  const int64_t start = bytes_in_use;
  const int64_t outer = std::exchange(most_bytes_in_use, start);
  call();
  const int64_t most = most_bytes_in_use;
  most_bytes_in_use = std::max(outer, most);
  return most - start;
}

void fail_each_allocation(const std::function<bool()>& job) {
  // This run also makes whatever is made only once.
  last_failure = -1;
  ASSERT_FALSE(job());
  Random random(1);
  int64_t failures = 0;
  int64_t reports = 0;
  for (const bool stays_out : {false, true}) {
    for (first_failure = 0;; ++first_failure) {
      if (first_failure >= 100 && !is_sampled(random)) continue;
      last_failure = stays_out ? INT64_MAX : first_failure.load();
      attempts = 0;
      const int64_t before = live_blocks;
      const bool was_told = job();
      const int64_t leaked = live_blocks - before;
      ASSERT_FALSE(::testing::Test::HasFailure()) << "at allocation " << first_failure;
      ASSERT_EQ(leaked, 0) << "at allocation " << first_failure;
      if (was_told) ++reports;
      if (attempts > first_failure) {
        ++failures;
        continue;
      }
      ASSERT_FALSE(was_told);
      break;
    }
  }
  last_failure = -1;  // Or the next test in this process would start with failing allocations.
  EXPECT_GT(reports, 0);
  std::cout << "failed allocations: " << failures << "\n";
}

}  // namespace poolkit::testing
