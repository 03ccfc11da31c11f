// Results that take more than one group of taps, kept in dense scratch. Sums of so many terms are
// kept in f64.
#pragma once

#include <cstring>
#include <utility>

#include "cpu/base/view.h"
#include "cpu/window/simd/micro.h"

namespace poolkit::cpu {

/// Adds `size` sums of f32 or f64 to the totals.
inline void add_to_totals(const TypedPointer& group, int64_t size, double* totals) {
  const auto add = [&](const auto* sums) {
    for (int64_t i = 0; i < size; ++i) totals[i] += sums[i];
  };
  return group.dtype == DType::float64 ? add(group.as<double>()) : add(group.as<float>());
}

/// Extremes need no wider type, so a group's are reduced with the best so far. `best` and `spare`
/// trade places, and both must lie after `group` in the same scratch.
inline void merge_min_max(Reducer reducer, const TypedPointer& group, int64_t size,
                          TypedPointer& best, TypedPointer& spare) {
  Nest nest;
  nest.add(size, {1, 1});
  Taps both;
  both.add(0);
  both.add((best.data - group.data) / size_of(group.dtype));
  reduce_taps({reducer, {group.data, group.dtype, best.end}, spare, nest, both});
  std::swap(best, spare);
}

/// Writes a dense box of `sums`, f32, f64 or int64, to `target`. Destroys the sums.
inline void store_sums(int rank, const Index& count, TypedPointer sums, const StridedView& target) {
  if (sums.dtype == DType::float64 && target.origin.dtype != DType::float64) {
    const int64_t size = volume(rank, count);
    for (int64_t i = 0; i < size; ++i) {
      double wide = 0;
      std::memcpy(&wide, sums.data + i * sizeof(double), sizeof wide);
      const auto narrow = static_cast<float>(wide);
      std::memcpy(sums.data + i * sizeof(float), &narrow, sizeof narrow);
    }
    sums.dtype = DType::float32;
  }
  convert(rank, count, {sums, dense_strides(rank, count)}, target);
}

}  // namespace poolkit::cpu
