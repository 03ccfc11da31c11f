// Turns ascending element numbers into coordinates by carrying, which mostly avoids division.

#include "cpu/select/coordinates.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/base/prefetch.h"

namespace poolkit::cpu {
namespace {

template <size_t kRank>
void write_rows(const Shape& shape, int64_t first, std::span<const uint16_t> positions,
                int64_t* row, const StrideArray& strides) {
  const int64_t row_stride = strides[0];
  const int64_t column_stride = strides[1];
  std::array<int64_t, kRank> extent;
  std::copy_n(shape.begin(), kRank, extent.begin());
  // The last coordinate is `position + shift`, and the others change only when that overruns.
  std::array<int64_t, kRank> at{};
  int64_t shift = first;
  int64_t offset = 0;
  for (const int64_t position : positions) {
    at[kRank - 1] = position + shift;
    if (at[kRank - 1] >= extent[kRank - 1]) {
#pragma GCC unroll 8
      for (size_t axis = kRank - 1; axis > 0; --axis) {
        if (at[axis] < extent[axis]) break;
        const int64_t carry =
            at[axis] - extent[axis] < extent[axis] ? 1 : floor_divide(at[axis], extent[axis]);
        at[axis] -= carry * extent[axis];
        at[axis - 1] += carry;
      }
      shift = at[kRank - 1] - position;
    }
    StreamPrefetcher(row + offset, kPrefetchDistance).fetch_and_advance(0);
#pragma GCC unroll 8
    for (int64_t axis = 0; axis < int64_t{kRank}; ++axis) {
      row[offset + axis * column_stride] = at[axis];
    }
    offset += row_stride;
  }
}

// Indexed by the rank minus 1.
constexpr auto kRowWriters = []<size_t... kLess>(std::index_sequence<kLess...>) {
  return std::array{&write_rows<kLess + 1>...};
}(std::make_index_sequence<kMaxRank>());

}  // namespace

void write_coordinates(const Shape& shape, int64_t first, std::span<const uint16_t> positions,
                       int64_t* row, const StrideArray& strides) {
  kRowWriters[shape.size() - 1](shape, first, positions, row, strides);
}

}  // namespace poolkit::cpu
