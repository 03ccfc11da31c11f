// Software prefetching along one stream.
#pragma once

#include <cstdint>

namespace poolkit::cpu {

/// In bytes: about the product of memory's bandwidth and its latency.
inline constexpr int64_t kPrefetchDistance = 4096;

/// Prefetches along one stream, a fixed distance ahead of its use. A prefetch cannot fault, so it
/// may run past a tensor's end. The address is an integer because a pointer may not.
class StreamPrefetcher {
 public:
  StreamPrefetcher(const void* start, int64_t bytes_ahead)
      : address_(reinterpret_cast<uintptr_t>(start) + bytes_ahead) {}

  void fetch_and_advance(int64_t bytes) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(address_));  // NOLINT(performance-no-int-to-ptr)
    address_ += bytes;
  }

 private:
  uintptr_t address_;
};

}  // namespace poolkit::cpu
