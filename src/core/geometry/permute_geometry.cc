// Checks `depth_to_space` and `space_to_depth`, and factors them into mixed-radix digits. `deep` is
// the shape with more channels, and `flat` the one with larger spatial extents.

#include "core/geometry/permute_geometry.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "core/errors.h"
#include "core/shape.h"
#include "core/text.h"

namespace poolkit {
namespace {

// The axes of NCHW_VECT_C.
enum VectorAxis { kBatch, kChannel, kHeight, kWidth, kVector, kVectorRank };

Status check_arguments(const Shape& shape, DType dtype, const BlockLayout& layout, int64_t block) {
  POOLKIT_RETURN_IF_ERROR(check_positive("block", {}, block));
  POOLKIT_RETURN_IF_ERROR(check_limit("block", {}, block));
  if (!layout.axes.channel) return invalid({"layout"}, "must have a channel axis, C");
  Layout whole = layout.axes;
  if (layout.has_vector_axis) whole.rank = kVectorRank;
  POOLKIT_RETURN_IF_ERROR(whole.check_rank(shape));
  return check_shape("input shape", shape, dtype);
}

Status grow(int64_t& extent, int dimension, int64_t block) {
  if (!__builtin_mul_overflow(extent, block, &extent)) return {};
  return invalid({"output shape", dimension}, "overflows 63 bits");
}

// The factors of depth_to_space from the shape `deep` to the shape `flat`.
PermuteFactors block_factors(const Shape& deep, const Shape& flat, const Layout& layout,
                             int64_t block, BlockMode mode) {
  PermuteFactors factors{};
  if (layout.batch) factors.push_back({deep[*layout.batch], *layout.batch, 1, *layout.batch, 1});
  const int channel = layout.channel.value_or(0);
  int64_t weight = mode == BlockMode::dcr ? flat[channel] : 1;
  for (int i = layout.spatial.size() - 1; i >= 0; --i) {
    const int axis = layout.spatial[i];
    factors.push_back({deep[axis], axis, 1, axis, block});
    factors.push_back({block, channel, weight, axis, 1});
    weight *= block;
  }
  factors.push_back({flat[channel], channel, mode == BlockMode::dcr ? 1 : weight, channel, 1});
  return factors;
}

// Splits two ways of counting the same elements into the digits that both share, if they nest.
std::optional<PermuteFactors> common_factors(const PermuteDigits& input,
                                             const PermuteDigits& output) {
  PermuteFactors factors{};
  int64_t input_weight = 1;
  int64_t output_weight = 1;
  for (int i = 0, o = 0; i < input.size() && o < output.size();) {
    const int64_t input_left = input[i].extent / input_weight;
    const int64_t output_left = output[o].extent / output_weight;
    const int64_t extent = std::min(input_left, output_left);
    if (std::max(input_left, output_left) % extent != 0) return std::nullopt;
    factors.push_back({extent, input[i].axis, input_weight, output[o].axis, output_weight});
    input_weight = extent == input_left ? 1 : input_weight * extent;
    output_weight = extent == output_left ? 1 : output_weight * extent;
    if (extent == input_left) ++i;
    if (extent == output_left) ++o;
  }
  return factors;
}

PermuteDigits digits_of(std::initializer_list<PermuteDigit> list) {
  PermuteDigits digits{};
  for (const PermuteDigit& digit : list) digits.push_back(digit);
  return digits;
}

}  // namespace

Result<BlockLayout> BlockLayout::parse(std::string_view letters) {
  const bool has_vector_axis = equal_ignoring_case(letters, "NCHW_VECT_C");
  const auto axes = Layout::parse(has_vector_axis ? "NCHW" : letters);
  if (!axes.ok()) return axes.status();
  return BlockLayout{*axes, has_vector_axis};
}

PermuteGeometry::PermuteGeometry(Shape deep, Shape flat, DType dtype, const BlockLayout& layout,
                                 int64_t block, BlockMode mode)
    : dtype_(dtype), input_shape_(std::move(deep)), output_shape_(std::move(flat)) {
  if (element_count(input_shape_) == 0) return;
  if (layout.has_vector_axis) {
    factor_vectors(block, mode);
  } else {
    factors_ = block_factors(input_shape_, output_shape_, layout.axes, block, mode);
  }
}

void PermuteGeometry::factor_vectors(int64_t block, BlockMode mode) {
  const int64_t area = block * block;
  const int64_t vectors = output_shape_[kChannel];
  factors_.push_back({input_shape_[kBatch], kBatch, 1, kBatch, 1});
  for (const int axis : {kHeight, kWidth}) {
    factors_.push_back({input_shape_[axis], axis, 1, axis, block});
  }
  const PermuteDigit lane{input_shape_[kVector], kVector};
  if (mode == BlockMode::dcr) {
    input_digits_ = digits_of({lane, {vectors * area, kChannel}});
    output_digits_ = digits_of({lane, {vectors, kChannel}, {block, kWidth}, {block, kHeight}});
  } else {
    factors_.push_back({vectors, kChannel, area, kChannel, 1});
    input_digits_ = digits_of({lane, {area, kChannel}});
    output_digits_ = digits_of({{block, kWidth}, {block, kHeight}, lane});
  }
  if (const auto shared = common_factors(input_digits_, output_digits_)) {
    for (const PermuteFactor& factor : *shared) factors_.push_back(factor);
    input_digits_ = output_digits_ = {};
  }
}

void PermuteGeometry::invert() {
  for (PermuteFactor& factor : factors_) {
    std::swap(factor.input_axis, factor.output_axis);
    std::swap(factor.input_weight, factor.output_weight);
  }
  std::swap(input_digits_, output_digits_);
  std::swap(input_shape_, output_shape_);
}

Result<PermuteGeometry> PermuteGeometry::depth_to_space(const Shape& shape, DType dtype,
                                                        const BlockLayout& layout, int64_t block,
                                                        BlockMode mode) {
  POOLKIT_RETURN_IF_ERROR(check_arguments(shape, dtype, layout, block));
  const int channel = layout.axes.channel.value_or(0);
  Shape flat = shape;
  for (const int axis : layout.axes.spatial) {
    if (flat[channel] % block != 0) {
      std::string message = "must be divisible by the block " + std::to_string(block) +
                            " to the power " + std::to_string(layout.axes.spatial.size());
      if (layout.has_vector_axis) {
        message += ", so that the result's channels fill whole vectors of " +
                   std::to_string(shape[kVector]) + ",";
      }
      return invalid({"input shape", channel, shape[channel]}, message);
    }
    flat[channel] /= block;
    POOLKIT_RETURN_IF_ERROR(grow(flat[axis], axis, block));
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", flat, dtype));
  return PermuteGeometry(shape, std::move(flat), dtype, layout, block, mode);
}

Result<PermuteGeometry> PermuteGeometry::space_to_depth(const Shape& shape, DType dtype,
                                                        const BlockLayout& layout, int64_t block,
                                                        BlockMode mode) {
  POOLKIT_RETURN_IF_ERROR(check_arguments(shape, dtype, layout, block));
  const int channel = layout.axes.channel.value_or(0);
  Shape deep = shape;
  for (const int axis : layout.axes.spatial) {
    if (shape[axis] % block != 0) {
      return invalid({"input shape", axis, shape[axis]},
                     "must be divisible by the block " + std::to_string(block));
    }
    deep[axis] /= block;
    POOLKIT_RETURN_IF_ERROR(grow(deep[channel], channel, block));
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", deep, dtype));
  PermuteGeometry geometry(std::move(deep), shape, dtype, layout, block, mode);
  geometry.invert();
  return geometry;
}

}  // namespace poolkit
