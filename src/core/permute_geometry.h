// The checked geometry of a copy that reorders elements.
#pragma once

#include "core/layout.h"
#include "core/small_vector.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// One digit of an element's position. It adds `input_weight` to the input's coordinate along
/// `input_axis`, and `output_weight` to the output's along `output_axis`.
struct PermuteFactor {
  int64_t extent;
  int input_axis;
  int64_t input_weight;
  int output_axis;
  int64_t output_weight;
};

using PermuteFactors = SmallVector<PermuteFactor, kMaxRank>;

/// The only form in which a back end receives a permutation. Having one proves that its factors
/// cover the input and the output exactly once.
class PermuteGeometry {
 public:
  static Result<PermuteGeometry> depth_to_space(const Shape& shape, DType dtype,
                                                const Layout& layout, int64_t block,
                                                BlockMode mode);
  static Result<PermuteGeometry> space_to_depth(const Shape& shape, DType dtype,
                                                const Layout& layout, int64_t block,
                                                BlockMode mode);

  /// None if the tensors are empty.
  const PermuteFactors& factors() const { return factors_; }
  DType dtype() const { return dtype_; }
  const Shape& input_shape() const { return input_shape_; }
  const Shape& output_shape() const { return output_shape_; }

 private:
  PermuteGeometry(const PermuteFactors& factors, DType dtype, Shape input_shape, Shape output_shape)
      : factors_(factors),
        dtype_(dtype),
        input_shape_(std::move(input_shape)),
        output_shape_(std::move(output_shape)) {}

  PermuteFactors factors_;
  DType dtype_;
  Shape input_shape_;
  Shape output_shape_;
};

}  // namespace poolkit
