// While a thread computes one tile, it asks for the memory of its next. That keeps memory busy
// through passes that run in scratch, and in whatever order a kernel reads. It also asks for
// several streams at once, which one core gets up to half as fast again as a single stream.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "core/memory.h"
#include "cpu/base/view.h"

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

/// For tensors of `bytes` in all. The third cache keeps up with a kernel that reads steadily, but
/// not with one that reads in bursts between its passes in scratch.
bool needs_prefetching(double bytes, bool uses_scratch);

/// The memory that a tile reads and writes.
class Footprint {
 public:
  /// A box of `count` elements from `origin`, whose strides count in `unit` bytes. It is left out
  /// if it is in too many or too short pieces.
  void add(const void* origin, int rank, const Index& count, const Index& stride, int64_t unit,
           int64_t element_bytes);

  void add(int rank, const Box& box, const StridedView& view) {
    const int64_t bytes = size_of(view.origin.dtype);
    add(view.from(rank, box.begin).origin.data, rank, box.count, view.stride, bytes, bytes);
  }

 private:
  friend class TilePrefetcher;
  static constexpr int kMaxRuns = 96;

  // Addresses are integers, since a prefetch may pass a tensor's end and a pointer may not.
  struct Run {
    uintptr_t start;
    int64_t bytes;
  };
  std::array<Run, kMaxRuns> runs_;
  int count_ = 0;
  int64_t bytes_ = 0;
};

/// While one exists, the kernels on its thread drive it through their `PrefetchPacer`s.
class TilePrefetcher {
 public:
  TilePrefetcher();
  ~TilePrefetcher();
  TilePrefetcher(const TilePrefetcher&) = delete;
  TilePrefetcher& operator=(const TilePrefetcher&) = delete;

  /// Call before each tile. Spreads `next` over as much work as the last tile took.
  void aim_at(const Footprint& next);

 private:
  friend class PrefetchPacer;
  static constexpr int kStreams = 4;
  /// What each stream asks for at a time. Single lines do not train AMD's own prefetcher.
  static constexpr int64_t kStrideBytes = 2 * kCacheLine;
  static constexpr int kMaxPieces = 48 * kStreams;
  static constexpr int64_t kIdlePeriod = 1 << 20;

  static TilePrefetcher* current();

  /// Asks for a stride of each stream, and returns the work that may pass before the next.
  [[gnu::always_inline]] int64_t fetch() {
    granted_ += period_;
    if (streams_ == end_) return period_;
#pragma GCC unroll 4
    for (int i = 0; i < kStreams; ++i) {
      constexpr int kSecondCache = 2;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* line = reinterpret_cast<const char*>(streams_[i] + offset_);
      __builtin_prefetch(line, 0, kSecondCache);
      __builtin_prefetch(line + kCacheLine, 0, kSecondCache);
    }
    offset_ += kStrideBytes;
    if (offset_ >= piece_bytes_) {
      offset_ = 0;
      streams_ += kStreams;
    }
    return period_;
  }

  TilePrefetcher* outer_;
  int64_t credit_ = 0;
  int64_t granted_ = 0;
  int64_t period_ = kIdlePeriod;
  int64_t offset_ = 0;
  int64_t piece_bytes_ = 0;
  const uintptr_t* streams_ = nullptr;
  const uintptr_t* end_ = nullptr;
  std::array<uintptr_t, kMaxPieces> pieces_;
};

/// A kernel's handle on its thread's prefetcher, if there is one.
class PrefetchPacer {
 public:
  PrefetchPacer()
      : prefetcher_(TilePrefetcher::current()),
        credit_(prefetcher_ != nullptr ? prefetcher_->credit_
                                       : std::numeric_limits<int64_t>::max()) {}
  ~PrefetchPacer() {
    if (prefetcher_ != nullptr) prefetcher_->credit_ = credit_;
  }
  PrefetchPacer(const PrefetchPacer&) = delete;
  PrefetchPacer& operator=(const PrefetchPacer&) = delete;

  /// `work` is roughly in loads and stores. Report it every few dozen, or the requests bunch up.
  [[gnu::always_inline]] void advance(int64_t work) {
    credit_ -= work;
    while (credit_ < 0) credit_ += prefetcher_->fetch();
  }

 private:
  TilePrefetcher* prefetcher_;
  int64_t credit_;
};

}  // namespace poolkit::cpu
