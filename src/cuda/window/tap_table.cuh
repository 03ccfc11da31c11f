// Small windows that never meet padding. All of them then have the same taps, which a table lists.
#pragma once

#include <array>

#include "cuda/device/nest.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/window/frame.h"

namespace poolkit::cuda {

inline constexpr int kMaxListedTaps = 64;

/// For each tap, what it adds to something that is counted from the window's first.
using TapTable = std::array<int, kMaxListedTaps>;

inline bool can_list_taps(const Frame& frame) {
  const auto stays_inside = [](const LoweredAxis& lowered) {
    const WindowAxis& axis = lowered.axis;
    return !axis.adaptive && axis.before == 0 &&
           (axis.output - 1) * axis.stride + axis.span() <= axis.input;
  };
  return std::ranges::all_of(frame.axes, stays_inside) && frame.window_elements() <= kMaxListedTaps;
}

/// In the order that settles ties. `stride_of` gives what one element along a `LoweredAxis` adds.
template <class StrideOfAxis>
TapTable list_taps(const Frame& frame, const StrideOfAxis& stride_of) {
  auto axes = frame.axes;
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

/// The tensors of `window_loops`.
enum WindowPlace { kInX, kInDx, kInY, kInIndices, kPosition, kWindowPlaces };

/// From window to window, with `length` lanes at a time.
inline Loops<kWindowPlaces> window_loops(const WindowCall& call, int length) {
  Loops<kWindowPlaces> loops;
  for (const auto& [axis, stride, plane_stride, dimension] : call.axes) {
    loops.push_back({axis.output,
                     {stride.x * axis.stride, stride.dx * axis.stride, stride.y, stride.indices,
                      plane_stride * axis.stride}});
  }
  loops.back().count /= length;
  for (int64_t& stride : loops.back().stride) stride *= length;
  return merged(loops);
}

/// Whether neighbouring threads, each with a single lane of a window, use whole sectors of memory
/// within a few taps.
inline bool has_close_windows(const WindowCall& call, const Frame& frame) {
  const int size = size_of(call.dtype);
  const WindowAxis& columns = frame.axes[kColumns].axis;
  return frame.lane_count() * size >= kSectorBytes ||
         (columns.output > 1 && columns.stride * size <= kSectorBytes / 2);
}

}  // namespace poolkit::cuda
