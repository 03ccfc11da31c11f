// The medians of 3 x 3 and 5 x 5 windows, from rows of elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "poolkit/dtype.h"

namespace poolkit::cpu {

inline constexpr int64_t kMinMedianRowBytes = 64;

/// Extents and strides count elements. Nothing outside the windows is read.
struct MedianRows {
  /// 3 or 5.
  int window;
  /// uint8, uint16, int16 or float32.
  DType dtype;
  /// Of the results. A row has at least `kMinMedianRowBytes`.
  int64_t rows;
  int64_t length;
  /// From one of a window's columns to the next, which is the number of channels.
  int64_t dilation;
  /// Where each of the `rows + window - 1` rows of the input starts.
  const std::byte* const* sources;
  std::byte* results;
  int64_t result_stride;
  /// Holds `median_state_rows` rows, each rounded up to a cache line.
  std::byte* scratch;
};

/// The sorted values that are kept for each column from one pair of rows to the next.
constexpr int median_state_rows(int window) { return window == 3 ? 6 : 25; }

/// Returns false, with the results unspecified, if it meets a NaN.
bool small_medians(const MedianRows& call);

}  // namespace poolkit::cpu
