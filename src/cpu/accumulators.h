// Sums that have too many terms for f32 are kept in f64, in dense scratch.
#pragma once

#include <cstring>

#include "cpu/grid.h"
#include "cpu/micro.h"

namespace poolkit::cpu {

/// Writes a dense box of `sums`, f32, f64 or int64, to `target`. Destroys the sums.
inline void store_sums(int rank, const Index& count, Place sums, const Grid& target) {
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
  convert(rank, count, {sums, dense_steps(rank, count)}, target);
}

}  // namespace poolkit::cpu
