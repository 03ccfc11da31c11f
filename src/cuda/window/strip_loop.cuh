// The loop over small windows that `strips` and `bands` share.
#pragma once

#include "cuda/window/device_frame.cuh"

namespace poolkit::cuda {

/// Square windows of a constant size and stride, in strips of `kLength` outputs down a column. The
/// rows that they share are read and reduced once. Sums are by rows first, as in `direct`.
template <int kWindowElements, int kStrideElements, int kStripLength>
struct Strip {
  static constexpr int kLength = kStripLength;
  static constexpr int kElementRows = (kLength - 1) * kStrideElements + kWindowElements;

  /// Writes the strip's outputs that are above `end_row`, of which there is one at least.
  /// `elements` is where `origin.x` counts from, in global memory or else in shared memory. Only
  /// those under these outputs are read.
  template <bool kGlobal, class Reduction>
  __device__ static void run(const Reduction& reduction, const DeviceFrame& frame,
                             const typename Reduction::Element* elements, const Places& origin,
                             int first_row, int end_row, int column,
                             OverflowCheck<Reduction>& check) {
    using Elements = typename Reduction::Elements;
    const AxisTaps<int>& rows = frame.axes[kRows];
    const AxisTaps<int>& columns = frame.axes[kColumns];
    const int top = rows.start(first_row);
    const int left = columns.start(column);
    const int last_row = std::min(rows.start(end_row - 1) + kWindowElements, rows.input()) - 1;

    // A tap outside takes the nearest element, which is in its window too, so that no load waits
    // behind a branch. Only a sum has to mask it.
    typename Reduction::State across[kElementRows];
    POOLKIT_UNROLL
    for (int i = 0; i < kElementRows; ++i) {
      const int row = std::max(std::min(top + i, last_row), 0);
      const auto* line = elements + (origin.x + row * frame.strides[kRows].x);
      POOLKIT_UNROLL
      for (int j = 0; j < kWindowElements; ++j) {
        const int at = std::max(std::min(left + j, columns.input() - 1), 0);
        const auto* place = line + at * frame.strides[kColumns].x;
        Elements tap = kGlobal ? load_input<Elements>(place) : load<Elements>(place);
        if (Reduction::kAdds && at != left + j) tap = {};
        const auto state = reduction.lift(
            tap, row * frame.strides[kRows].position + at * frame.strides[kColumns].position);
        across[i] = j == 0 ? state : reduction.combine(across[i], state);
      }
      if (Reduction::kAdds && row != top + i) across[i] = {};
    }

    const auto width = static_cast<float>(columns.counted_plainly(column));
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) {
      auto state = across[i * kStrideElements];
      POOLKIT_UNROLL
      for (int j = 1; j < kWindowElements; ++j)
        state = reduction.combine(state, across[i * kStrideElements + j]);
      const int row = first_row + i;
      if (row < end_row) {
        const float counted = width * static_cast<float>(rows.counted_plainly(row));
        reduction.template write<true>(state, frame.outlet(origin, {0, row, column}, counted));
        check.note(state);
      }
    }
  }
};

}  // namespace poolkit::cuda
