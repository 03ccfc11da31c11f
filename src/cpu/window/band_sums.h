// Adding gradients into one band of dx, at their argmax positions' positions.
#pragma once

#include "cpu/window/bands.h"

namespace poolkit::cpu {

/// Zeroing the sums just ahead of the adding lets a band be thicker than the cache.
class BandSums {
 public:
  /// `memory` holds the band densely.
  BandSums(const WindowProblem& problem, const Bands& bands, const Box& band,
           const TypedPointer& memory);

  void zero_up_to(int64_t rows);

  /// Both grids have their origins at the corner of `part`. Returns how many gradients were added.
  /// Unless the bands are whole planes, one whose position is outside its own window may be missed.
  int64_t add(const Box& part, const StridedView& dy, const StridedView& positions);

 private:
  int64_t vector_channels(const Box& part, const StridedView& dy,
                          const StridedView& positions) const;
  int64_t add_vectors(const Box& part, const StridedView& dy, const StridedView& positions) const;
  int64_t add_singly(const Box& part, const StridedView& dy, const StridedView& positions) const;

  const WindowProblem& problem_;
  const Bands& bands_;
  const Box& band_;
  TypedPointer memory_;
  Index stride_;
  int64_t rows_ = 0;
};

}  // namespace poolkit::cpu
