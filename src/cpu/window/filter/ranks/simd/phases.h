// Moving rows of keys to and from their phases, in which neighbouring lanes are a stride apart.
#pragma once

#include <cstddef>
#include <cstdint>

namespace poolkit::cpu {

/// A row of pixels, and the planes of which the i-th holds its pixels i, i + phases, and so on.
/// Sizes and strides count bytes.
struct PhasedRow {
  int key_bytes;
  int64_t pixels;
  int64_t pixel_bytes;
  /// From one pixel to the next, in the row and in a plane.
  int64_t row_stride;
  int64_t phase_stride;
  /// A power of two.
  int64_t phases;
  int64_t plane_bytes;
  /// Holds `phase_scratch_bytes`.
  std::byte* scratch;
};

/// Each halving of the phases needs half as much as the last, rounded up to whole vectors.
constexpr int64_t phase_scratch_bytes(int64_t row_bytes) { return 3 * row_bytes + 2048; }

/// It may overrun each plane by 64 bytes, and load twice that beyond the row.
void split_phases(const PhasedRow& shape, const std::byte* row, std::byte* planes);
/// It writes only the row's pixels, but may load 64 bytes beyond each plane.
void join_phases(const PhasedRow& shape, const std::byte* planes, std::byte* row);

}  // namespace poolkit::cpu
