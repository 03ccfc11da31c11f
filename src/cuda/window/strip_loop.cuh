// The loop over small windows that `strips` and `staged` share.
#pragma once

#include "cuda/window/device_geometry.cuh"

namespace poolkit::cuda {

/// No strip reads more rows of the input.
inline constexpr int kMaxStripRows = 10;

/// Square windows of a constant size and stride, in strips of `kLength` outputs down a column. The
/// rows that they share are read and reduced once. Sums are by rows first, as in `direct`.
template <int kWindowElements, int kStrideElements, int kStripLength>
struct Strip {
  static constexpr int kLength = kStripLength;
  static constexpr int kElementRows = (kLength - 1) * kStrideElements + kWindowElements;
  static_assert(kElementRows <= kMaxStripRows);

  /// Writes the strip's outputs in the rows before `end_row`, of which there is at least one.
  /// `origin.x` is an offset from `elements`, which is in global memory if `kGlobal` and otherwise
  /// in shared memory. Only the elements in those outputs' windows are read.
  template <bool kGlobal, class Reduction>
  __device__ static void run(const Reduction& reduction, const DeviceGeometry& geometry,
                             const typename Reduction::Element* elements,
                             const TensorOffsets& origin, int first_row, int end_row, int column,
                             OverflowCheck<Reduction>& check) {
    using Elements = typename Reduction::Elements;
    const AxisTaps<int>& rows = geometry.axes[kRows];
    const AxisTaps<int>& columns = geometry.axes[kColumns];
    const int top = rows.start(first_row);
    const int left = columns.start(column);
    const int last_row = std::min(rows.start(end_row - 1) + kWindowElements, rows.input()) - 1;

    // Local indices count from here.
    const int first_element_row = std::max(top, 0);
    const int first_element_column = std::max(left, 0);

    // A tap in the padding is clamped to the nearest element, which is in the same window, so that
    // no load waits behind a branch. Only a sum has to mask it.
    typename Reduction::State across[kElementRows];
    POOLKIT_UNROLL
    for (int i = 0; i < kElementRows; ++i) {
      const int row = std::max(std::min(top + i, last_row), 0);
      const auto* line = elements + (origin.x + row * geometry.strides[kRows].x);
      POOLKIT_UNROLL
      for (int j = 0; j < kWindowElements; ++j) {
        const int at = std::max(std::min(left + j, columns.input() - 1), 0);
        const auto* address = line + at * geometry.strides[kColumns].x;
        Elements tap = kGlobal ? load_input<Elements>(address) : load<Elements>(address);
        if (Reduction::kIsSum && at != left + j) tap = {};
        const auto state = reduction.to_state(
            tap, (row - first_element_row) * geometry.strides[kRows].position +
                     (at - first_element_column) * geometry.strides[kColumns].position);
        across[i] = j == 0 ? state : reduction.combine(across[i], state);
      }
      if (Reduction::kIsSum && row != top + i) across[i] = {};
    }

    const auto width = static_cast<float>(columns.undilated_count(column));
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) {
      auto state = across[i * kStrideElements];
      POOLKIT_UNROLL
      for (int j = 1; j < kWindowElements; ++j)
        state = reduction.combine(state, across[i * kStrideElements + j]);
      const int row = first_row + i;
      if (row < end_row) {
        const float counted = width * static_cast<float>(rows.undilated_count(row));
        auto to = geometry.output_ref(origin, {0, row, column}, counted);
        to.position += geometry.undilated_index(kRows, row, first_element_row) +
                       geometry.undilated_index(kColumns, column, first_element_column);
        reduction.template write<true>(state, to);
        check.add(state);
      }
    }
  }
};

}  // namespace poolkit::cuda
