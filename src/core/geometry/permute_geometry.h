// The checked geometry of a copy that reorders elements.
#pragma once

#include "core/geometry/layout.h"
#include "core/small_vector.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// One mixed-radix digit of an element's position. It adds `input_weight` to the input's coordinate
/// along `input_axis`, and `output_weight` to the output's along `output_axis`.
struct PermuteFactor {
  int64_t extent;
  int input_axis;
  int64_t input_weight;
  int output_axis;
  int64_t output_weight;
};

using PermuteFactors = SmallVector<PermuteFactor, kMaxRank>;

/// A digit that only one side has. It adds 1 to that side's coordinate along `axis`.
struct PermuteDigit {
  int64_t extent;
  int axis;
};

/// Ordered from the least significant digit.
using PermuteDigits = SmallVector<PermuteDigit, 4>;

/// The layout of a rearrangement.
struct BlockLayout {
  /// Accepts what `Layout::parse` does, and "NCHW_VECT_C".
  static Result<BlockLayout> parse(std::string_view letters);

  Layout axes;
  /// Whether one more axis follows those, with the lower digit of the channel.
  bool has_vector_axis = false;
};

/// The only form in which a back end receives a permutation. Having one proves that its factors and
/// digits cover the input and the output exactly once.
class PermuteGeometry {
 public:
  static Result<PermuteGeometry> depth_to_space(const Shape& shape, DType dtype,
                                                const BlockLayout& layout, int64_t block,
                                                BlockMode mode);
  static Result<PermuteGeometry> space_to_depth(const Shape& shape, DType dtype,
                                                const BlockLayout& layout, int64_t block,
                                                BlockMode mode);

  /// Empty if the tensors are empty.
  const PermuteFactors& factors() const { return factors_; }

  /// Whether the factors reach only groups of elements, which the two sides count in digits that
  /// have no common factors: 36 channels as 9 vectors of 4, say, and as 4 blocks of 3 by 3.
  bool regroups() const { return !input_digits_.empty(); }
  const PermuteDigits& input_digits() const { return input_digits_; }
  const PermuteDigits& output_digits() const { return output_digits_; }

  DType dtype() const { return dtype_; }
  const Shape& input_shape() const { return input_shape_; }
  const Shape& output_shape() const { return output_shape_; }

 private:
  /// The geometry of `depth_to_space`, between shapes that have been checked.
  PermuteGeometry(Shape deep, Shape flat, DType dtype, const BlockLayout& layout, int64_t block,
                  BlockMode mode);

  void factor_vectors(int64_t block, BlockMode mode);
  void invert();

  PermuteFactors factors_{};
  PermuteDigits input_digits_{};
  PermuteDigits output_digits_{};
  DType dtype_;
  Shape input_shape_;
  Shape output_shape_;
};

}  // namespace poolkit
