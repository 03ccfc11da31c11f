// Sliding a window through a block whose keys have been replaced by their ordinals: their positions
// in its sorted order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/window/filter/ranks/argsort.h"
#include "cpu/window/filter/ranks/sliding.h"

namespace poolkit::cpu {

/// A run of taps along some axis, as offsets among the ordinals. When the window takes a step along
/// that axis, it loses `first` and gains `end`.
struct ChordEnds {
  uint32_t first;
  uint32_t end;
};

struct SweepAxis {
  int64_t outputs;
  int64_t ordinal_stride;
  int64_t count_stride;
  int64_t result_stride;
  std::span<const ChordEnds> chords;
};

struct OrdinalSweep {
  const FilterDesc& desc;
  int64_t taps;
  /// The first is the one along which the window moves most often.
  SmallVector<SweepAxis, kMaxRank> axes;
  const std::byte* keys;
  /// The keys' indices by ordinal, and the inverse.
  std::span<const SortItem> sorted;
  const uint32_t* ordinals;
  /// Holds `sweep_scratch_bytes`, and is aligned to a cache line.
  std::byte* scratch;
};

/// The members of a window are also counted in groups of so many ordinals, for long searches.
inline constexpr int64_t kOrdinalGroup = 4096;

constexpr int64_t sweep_scratch_bytes(int64_t keys) {
  return (keys / kOrdinalGroup + 1) * (kOrdinalGroup + int64_t{sizeof(uint32_t)});
}

/// Returns false if `stop_requested()` ends it.
bool sweep_ordinals(const OrdinalSweep& sweep, const TileSlice& slice);

}  // namespace poolkit::cpu
