// Where the windows of each of the three filters lie.
#pragma once

#include <cstdint>
#include <vector>

#include "core/geometry/filter_geometry.h"

namespace poolkit {

struct FilterWindows {
  /// As in `FilterGeometry`, but nothing is clipped yet.
  SmallVector<FilterAxis, kMaxRank> axes;
  std::vector<uint8_t> footprint{};

  /// The taps of a whole window. It saturates at INT64_MAX.
  int64_t taps() const;
  /// The fewest taps of any window that no border ignores. There must be a window.
  int64_t fewest_taps() const;
  /// Clips a box to what can be in bounds, where the border is ignored.
  void clip();
};

/// The shape has passed `check_shape`.
Result<FilterWindows> place_windows(const Shape& input, const WindowFilterOptions& options);
Result<FilterWindows> place_windows(const Shape& input, const RollingOptions& options);
Result<FilterWindows> place_windows(const Shape& input, const BlockReduceOptions& options);

}  // namespace poolkit
