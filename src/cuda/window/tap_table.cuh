// Tables of taps for small windows that never meet padding, all of which have the same taps.
#pragma once

#include <array>
#include <numeric>

#include "cuda/device/loop_nest.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/window/canonical_geometry.h"

namespace poolkit::cuda {

inline constexpr int kMaxListedTaps = 64;

/// Each tap's offset or position, relative to the window's first element.
using TapTable = std::array<int, kMaxListedTaps>;

inline bool can_list_taps(const CanonicalGeometry& geometry) {
  const auto stays_inside = [](const LoweredAxis& lowered) {
    const WindowAxis& axis = lowered.axis;
    return !axis.adaptive && axis.before == 0 &&
           (axis.output - 1) * axis.stride + axis.span() <= axis.input;
  };
  return std::ranges::all_of(geometry.axes, stays_inside) &&
         geometry.window_elements() <= kMaxListedTaps;
}

/// Lists the taps in the order that breaks ties. `stride_of` gives the memory stride, or the stride
/// of positions, along a `LoweredAxis`.
template <class StrideOfAxis>
TapTable list_taps(const CanonicalGeometry& geometry, const StrideOfAxis& stride_of) {
  auto axes = geometry.axes;
  std::ranges::sort(axes, std::greater(), &LoweredAxis::dimension);
  TapTable table{};
  int known = 1;
  for (const LoweredAxis& lowered : axes) {
    const auto count = static_cast<int>(known * lowered.axis.window);
    for (int i = known; i < count; ++i) {
      table[i] = static_cast<int>(table[i - known] + lowered.axis.dilation * stride_of(lowered));
    }
    known = count;
  }
  return table;
}

/// The taps' own numbers, or else their positions.
inline TapTable list_local_indices(const CanonicalGeometry& geometry, bool numbers) {
  if (!numbers)
    return list_taps(geometry, [](const LoweredAxis& axis) { return axis.plane_stride; });
  TapTable table{};
  std::iota(table.begin(), table.end(), 0);
  return table;
}

/// The offsets that `window_loops` gives.
enum WindowOffset { kInX, kInDx, kInY, kInIndices, kPosition, kWindowOffsets };

/// The loops over all windows, with `length` lanes at a time.
inline Loops<kWindowOffsets> window_loops(const WindowCall& call, int length) {
  Loops<kWindowOffsets> loops;
  for (const auto& [axis, memory_stride, plane_stride, dimension, tap_stride] : call.axes) {
    loops.push_back({axis.output,
                     {memory_stride.x * axis.stride, memory_stride.dx * axis.stride,
                      memory_stride.y, memory_stride.indices, plane_stride * axis.stride}});
  }
  loops.back().count /= length;
  for (int64_t& stride : loops.back().stride) stride *= length;
  return merged(loops);
}

/// Whether neighbouring threads, each with a single lane of a window, use whole sectors of memory
/// within a few taps.
inline bool has_close_windows(const WindowCall& call, const CanonicalGeometry& geometry) {
  const int size = size_of(call.dtype);
  const WindowAxis& columns = geometry.axes[kColumns].axis;
  return geometry.lane_count() * size >= kSectorBytes ||
         (columns.output > 1 && columns.stride * size <= kSectorBytes / 2);
}

}  // namespace poolkit::cuda
