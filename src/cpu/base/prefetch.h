// Software prefetching: along one stream, or of a thread's whole next tile.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "core/memory.h"
#include "cpu/base/view.h"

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

/// Whether a `TilePrefetcher` pays for tensors of `bytes` in all. L3 keeps up with a kernel that
/// reads steadily, but not with one that reads in bursts between its passes in scratch.
bool needs_prefetching(double bytes, bool uses_scratch);

/// The memory that a tile reads and writes, as contiguous runs.
class PrefetchList {
 public:
  /// Adds a box of `count` elements at `origin`, whose strides are in units of `unit` bytes. The
  /// box is ignored if its runs are too many or too short, or if it would not fit in L2.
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

/// Prefetches a thread's next tile into L2 while the thread computes the current one. That keeps
/// memory busy during passes in scratch, and in whatever order a kernel reads. It fetches several
/// streams at once, which gives one core up to 1.5 times the bandwidth of a single stream.
///
/// While one exists, the micro-kernels on its thread drive it through a `PrefetchHandle`.
class TilePrefetcher {
 public:
  TilePrefetcher();
  ~TilePrefetcher();
  TilePrefetcher(const TilePrefetcher&) = delete;
  TilePrefetcher& operator=(const TilePrefetcher&) = delete;

  /// Call before each tile. The requests for `next` are spread over as much work as the previous
  /// tile took.
  void set_next_tile(const PrefetchList& next);

 private:
  friend class PrefetchHandle;
  static constexpr int kStreams = 4;
  /// What each stream requests at a time. Single lines do not train AMD's hardware prefetcher.
  static constexpr int64_t kRequestBytes = 2 * kCacheLine;
  static constexpr int kMaxPieces = 48 * kStreams;
  static constexpr int64_t kIdlePeriod = 1 << 20;

  static TilePrefetcher* current();

  /// Requests the next bytes of each stream, and returns how much work may pass until the next
  /// call.
  [[gnu::always_inline]] int64_t fetch() {
    granted_ += period_;
    if (streams_ == end_) return period_;
#pragma GCC unroll 4
    for (int i = 0; i < kStreams; ++i) {
      constexpr int kL2Locality = 2;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* line = reinterpret_cast<const char*>(streams_[i] + offset_);
      __builtin_prefetch(line, 0, kL2Locality);
      __builtin_prefetch(line + kCacheLine, 0, kL2Locality);
    }
    offset_ += kRequestBytes;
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

/// Reports a micro-kernel's progress to its thread's `TilePrefetcher`, if there is one.
class PrefetchHandle {
 public:
  PrefetchHandle()
      : prefetcher_(TilePrefetcher::current()),
        credit_(prefetcher_ != nullptr ? prefetcher_->credit_
                                       : std::numeric_limits<int64_t>::max()) {}
  ~PrefetchHandle() {
    if (prefetcher_ != nullptr) prefetcher_->credit_ = credit_;
  }
  PrefetchHandle(const PrefetchHandle&) = delete;
  PrefetchHandle& operator=(const PrefetchHandle&) = delete;

  /// `work` is roughly a count of loads and stores. Call this every few dozen of them, or the
  /// requests come in bursts.
  [[gnu::always_inline]] void advance(int64_t work) {
    credit_ -= work;
    while (credit_ < 0) credit_ += prefetcher_->fetch();
  }

 private:
  TilePrefetcher* prefetcher_;
  int64_t credit_;
};

}  // namespace poolkit::cpu
