// The pipelines of each op: which reducer serves it, and through which staging.
#pragma once

#include "cpu/window/pipeline/pipeline.h"

namespace poolkit::cpu {

/// From x to y and, as the other operand, indices of `index_bytes`: compact ones, int32 or int64.
/// Without `stores_values` the target must be the indices too.
Pipeline argmax_pipeline(const WindowProblem& problem, const Index& index_stride, int index_bytes,
                         bool stores_values);

/// A result that overflows is not finite, and raises the overflow flag. The pipeline with more
/// range then replaces those, and leaves the bits of the others alone.
enum class NumberRange { native, extended };

/// From x to y.
Pipeline mean_pipeline(const WindowProblem& problem, NumberRange range);
/// From dy to dx.
Pipeline mean_grad_pipeline(const WindowProblem& problem);

/// From x to y.
Pipeline lp_pipeline(const WindowProblem& problem, NumberRange range);
/// From x, and dy as the other operand, to each window's share: a float64 or an `ExtendedFloat`.
Pipeline lp_shares_pipeline(const WindowProblem& problem, NumberRange range);
/// From those shares, and x as the other operand, to dx.
Pipeline lp_grad_pipeline(const WindowProblem& problem, NumberRange range);

/// A staging for `NumberRange::extended`.
class Replacing : public Staging {
 public:
  Replacing(const WindowProblem& problem, int element_bytes)
      : Staging(element_bytes, kOutputBytes), problem_(problem) {}

  bool skips(const Tile& tile) const final;
  void store(const Tile& tile, std::byte* lanes) const final;

 protected:
  /// The value of the tile's i-th output, which is at `coordinates`.
  virtual double value(const Tile& tile, const std::byte* lanes, int64_t i,
                       const Index& coordinates) const = 0;

  const WindowProblem& problem_;

 private:
  static constexpr int kOutputBytes = sizeof(double) + sizeof(float);
};

/// Calls `visit(i, coordinates)` for each point of a box, in row-major order.
template <class Visit>
void for_each_coordinate(int rank, const Box& box, const Visit& visit) {
  Index at = box.begin;
  const int64_t count = volume(rank, box.count);
  for (int64_t i = 0; i < count; ++i) {
    visit(i, at);
    for (int axis = rank - 1; axis >= 0 && ++at[axis] == box.begin[axis] + box.count[axis];
         --axis) {
      at[axis] = box.begin[axis];
    }
  }
}

}  // namespace poolkit::cpu
