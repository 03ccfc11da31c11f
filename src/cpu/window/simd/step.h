// A step is one call of a window micro-kernel, as plain data. The passes describe a tile's work as
// steps and know no element type. The micro-kernels run them and know no geometry.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/base/nest.h"

namespace poolkit::cpu {

/// Micro-kernels work on a strip of this many vectors at once, which hides the latency of combining
/// and shares the cost of looping.
inline constexpr int kStripVectors = 4;

/// Fetches the next tile's memory into L2 a little at a time, so that memory stays busy during
/// passes that work in the cache. One core gets more from several streams than from one.
struct Prefetcher {
  static constexpr int kStreams = 4;
  /// Single lines would not train AMD's own prefetcher.
  static constexpr int64_t kBurstBytes = 128;
  static constexpr int64_t kNever = INT64_MAX / 2;

  /// About how many ticks a micro-kernel should report at a time.
  int64_t stretch = kNever;
  /// Addresses are integers, since they may lie outside any object.
  std::array<uintptr_t, kStreams> starts{};
  int64_t fetched = 0;
  /// The ticks between bursts, and those until the next.
  int64_t period = kNever;
  int64_t countdown = kNever;
};

/// A micro-kernel keeps the countdown in a register, and ticks it by the lanes that it goes
/// through.
class Ticker {
 public:
  explicit Ticker(Prefetcher& prefetcher) : prefetcher_(prefetcher), left_(prefetcher.countdown) {}
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() { prefetcher_.countdown = left_; }

  [[gnu::always_inline]] void tick(int64_t ticks) {
    left_ -= ticks;
    if (left_ >= 0) [[likely]]
      return;
    for (; left_ < 0; left_ += prefetcher_.period, prefetcher_.fetched += Prefetcher::kBurstBytes) {
      for (const uintptr_t start : prefetcher_.starts) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const auto* line = reinterpret_cast<const char*>(start + prefetcher_.fetched);
        __builtin_prefetch(line, 0, 2);
        __builtin_prefetch(line + 64, 0, 2);
      }
    }
  }

 private:
  Prefetcher& prefetcher_;
  int64_t left_;
};

/// Paces the fetching of two runs of memory over `ticks`.
Prefetcher prefetcher_for(const std::array<uintptr_t, 2>& starts,
                          const std::array<int64_t, 2>& bytes, int64_t ticks);

inline constexpr int kMaxTaps = 64;

/// Its fields have no defaults, so that an empty list of taps costs nothing.
struct WindowTap {
  /// In the source, and in the step's `index` array.
  int64_t offset;
  int64_t index_offset;
  /// The tap's number or weight, as the bits of a lane.
  uint64_t bits;
};

constexpr WindowTap tap_at(int64_t offset) { return {offset, 0, 0}; }

/// Windows that slide along one axis without dilation, clipped to `elements`.
struct SlidingWindows {
  int64_t begin(int64_t output) const { return clip(start + output * stride); }
  int64_t end(int64_t output) const { return clip(start + output * stride + window); }
  int64_t clip(int64_t element) const { return std::clamp<int64_t>(element, 0, elements); }

  int64_t outputs = 1;
  int64_t elements = 0;
  int64_t start = 0;
  int64_t stride = 1;
  int64_t window = 1;
  /// From one element to the next in the source, and from one output to the next in the others.
  int64_t source_stride = 0;
  int64_t target_stride = 0;
  int64_t index_stride = 0;
};

/// How a sum is finished. A table is in the step's `index` array.
enum class Division { none, by_power_of_two, by_constant, by_table };

struct Step;
using MicroKernel = void(const Step& step, Prefetcher& prefetcher);

/// Visits `planes` × `lines` dense runs of `length` elements. Strides and offsets count elements.
/// The source never overlaps the target, so a run's last vector overlaps the one before it. A run
/// that is shorter than a vector is overrun, and whoever makes the step must allow for that.
struct Step {
  MicroKernel* kernel = nullptr;
  /// For a kernel that only calls another on parts of its work.
  MicroKernel* inner_kernel = nullptr;
  const std::byte* source = nullptr;
  std::byte* target = nullptr;
  /// Indices to read or write, or divisors.
  std::byte* index = nullptr;
  /// Anything between the source and here may be loaded and discarded.
  const std::byte* source_end = nullptr;

  Loop planes{1, {}};
  Loop lines{1, {}};
  int64_t length = 1;

  std::span<const WindowTap> taps{};
  /// With a stride of 2 in the target: how many of the first taps are for its even elements. With
  /// one in the source: how many of the first taps also take the element after their own. The
  /// others load the element before theirs, and discard it.
  int paired_taps = 0;

  SlidingWindows windows{};
  /// Whether a fold combines its vector's lanes, and stores only that.
  bool combines_lanes = false;
  /// In a scan, a strip's vectors lie `slot` apart: along a run, of which they cover `advance`
  /// elements, or in as many lines.
  Offsets slot{};
  int lines_per_strip = 1;
  int64_t advance = 1;
  /// Whether a scan may store whole vectors.
  bool may_overrun = true;
  /// A scan takes this many strips at a time, and has `scan_vectors` for each in `scratch`.
  int64_t strips_per_scan = 1;
  std::byte* scratch = nullptr;

  /// The bits that a reducer inverts in each element, which gives unsigned types and minima the
  /// order of a signed maximum.
  uint64_t flip = 0;
  /// The bits of the reducer's identity, for those that serve several types.
  uint64_t identity = 0;
  Division division = Division::none;
  double divisor = 1;
  /// From a table's divisors to their reciprocals, for sums in 16 bits.
  int64_t reciprocals_offset = 0;
  /// For an argmax: the size of an index, and whether the maximum is stored too.
  int index_bytes = 1;
  bool stores_values = true;
  /// Added to each index, along with the loops' `value` stream.
  int64_t first_index = 0;
  /// For an argmax along a row: the taps of the first window that fall on padding.
  int64_t padded_taps = 0;
  /// Whether the target is too large to stay in the cache, and may bypass it.
  bool streams = false;
};

/// The vectors that a scan keeps for each strip, apart from one strip for each output of a block.
inline constexpr int kScanCarryVectors = 2 * kStripVectors;

/// Copies `bytes`, and fills the rest of the target with zeros.
[[gnu::cold]] void copy_and_pad(const void* from, size_t bytes, void* to, size_t target_bytes);

/// The reciprocal by which sums in 16 bits are divided: ⌈2¹⁶ / divisor⌉, saturated.
constexpr uint16_t fixed_point_reciprocal(uint32_t divisor) {
  return static_cast<uint16_t>(std::min((0xFFFF + divisor) / divisor, 0xFFFFU));
}

}  // namespace poolkit::cpu
