// Ranks in rectangles of bytes, in constant time (Perreault and Hébert, 2007).
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/window/filter/ranks/sliding.h"

namespace poolkit::cpu {

/// A byte is a coarse bin and a fine one within that, with this many of each.
inline constexpr int kHistogramBins = 16;
/// A column has a coarse histogram and a fine one for each of its bins, with counts in bytes.
inline constexpr int64_t kColumnBytes = (1 + kHistogramBins) * int64_t{kHistogramBins};
inline constexpr int64_t kMaxColumnHeight = UINT8_MAX;
inline constexpr int64_t kMaxHistogramTaps = UINT16_MAX;

struct HistogramAxis {
  int64_t outputs;
  int64_t window;
  int64_t key_stride;
  int64_t count_stride;
  int64_t result_stride;
};

struct HistogramPlane {
  const FilterDesc& desc;
  HistogramAxis y;
  HistogramAxis x;
  /// Holds `kColumnBytes` for each column of keys.
  std::byte* scratch;
};

void select_by_histogram(const HistogramPlane& plane, const TileSlice& slice);

}  // namespace poolkit::cpu
