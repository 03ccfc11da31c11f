#pragma once

#include <cstdint>

namespace poolkit::cpu {

/// About what memory delivers in the time that it takes to answer.
inline constexpr int64_t kPrefetchDistance = 4096;

/// Asks for memory ahead of its use. A prefetch is only a hint and cannot fault, so it may run past
/// a tensor's end; the address is kept as an integer because a pointer may not.
class Prefetcher {
 public:
  Prefetcher(const void* start, int64_t bytes_ahead)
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
