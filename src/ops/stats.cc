#include "ops/stats.h"

#include <array>
#include <atomic>

#include "ops/implementation.h"

namespace poolkit {
namespace {

// A line of the cache each, so that threads that run different ops do not contend.
struct alignas(64) Counter {
  std::atomic<uint64_t> runs{0};
};

constinit std::array<Counter, kOpCount> counters;

}  // namespace

void count_run(Op op) {
  counters[static_cast<size_t>(op)].runs.fetch_add(1, std::memory_order_relaxed);
}

uint64_t run_count(Op op) {
  const auto index = static_cast<size_t>(op);
  return index < kOpCount ? counters[index].runs.load(std::memory_order_relaxed) : 0;
}

}  // namespace poolkit
