// Measuring allocations, and making each fail in turn: `new` and the library's aligned memory, on
// any thread.
#pragma once

#include <cstdint>
#include <functional>

namespace poolkit::testing {

/// While one lives, allocations count and may fail. A test's own belong outside.
class Hunger {
 public:
  Hunger();
  Hunger(const Hunger&) = delete;
  Hunger& operator=(const Hunger&) = delete;
  ~Hunger();
};

template <class Call>
auto starved(const Call& call) {
  const Hunger hunger;
  return call();
}

/// How many allocations `call` makes. None fails.
int64_t count_allocations(const std::function<void()>& call);

/// The bytes that are allocated now. Only differences mean anything.
int64_t live_bytes();

/// By how much `call` raises `live_bytes` at most. It must stay on this thread.
int64_t peak_bytes(const std::function<void()>& call);

/// Repeats `job` with its first allocation failing, then its second, and so on to its last. It does
/// that once with memory that comes back and once with memory that stays out. The job says whether
/// it was told of a failure, checks its own results, and must free all that it allocated.
/// At a scale below 1, only that share of the allocations after the hundredth are tried.
void fail_each_allocation(const std::function<bool()>& job);

}  // namespace poolkit::testing
