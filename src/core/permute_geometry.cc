#include "core/permute_geometry.h"

#include <string>
#include <utility>

#include "core/errors.h"
#include "core/shape.h"

namespace poolkit {
namespace {

Status check_arguments(const Shape& shape, DType dtype, const Layout& layout, int64_t block) {
  POOLKIT_RETURN_IF_ERROR(check_positive("block", {}, block));
  POOLKIT_RETURN_IF_ERROR(check_limit("block", {}, block));
  if (!layout.channel) return invalid({"layout"}, "must have a channel axis, C");
  POOLKIT_RETURN_IF_ERROR(layout.check_rank(shape));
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
  if (element_count(deep) == 0) return factors;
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

}  // namespace

Result<PermuteGeometry> PermuteGeometry::depth_to_space(const Shape& shape, DType dtype,
                                                        const Layout& layout, int64_t block,
                                                        BlockMode mode) {
  POOLKIT_RETURN_IF_ERROR(check_arguments(shape, dtype, layout, block));
  const int channel = layout.channel.value_or(0);
  Shape flat = shape;
  for (const int axis : layout.spatial) {
    if (flat[channel] % block != 0) {
      return invalid({"input shape", channel, shape[channel]},
                     "must be divisible by the block " + std::to_string(block) + " to the power " +
                         std::to_string(layout.spatial.size()));
    }
    flat[channel] /= block;
    POOLKIT_RETURN_IF_ERROR(grow(flat[axis], axis, block));
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", flat, dtype));
  return PermuteGeometry(block_factors(shape, flat, layout, block, mode), dtype, shape, flat);
}

Result<PermuteGeometry> PermuteGeometry::space_to_depth(const Shape& shape, DType dtype,
                                                        const Layout& layout, int64_t block,
                                                        BlockMode mode) {
  POOLKIT_RETURN_IF_ERROR(check_arguments(shape, dtype, layout, block));
  const int channel = layout.channel.value_or(0);
  Shape deep = shape;
  for (const int axis : layout.spatial) {
    if (shape[axis] % block != 0) {
      return invalid({"input shape", axis, shape[axis]},
                     "must be divisible by the block " + std::to_string(block));
    }
    deep[axis] /= block;
    POOLKIT_RETURN_IF_ERROR(grow(deep[channel], channel, block));
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", deep, dtype));
  PermuteFactors factors = block_factors(deep, shape, layout, block, mode);
  for (PermuteFactor& factor : factors) {
    std::swap(factor.input_axis, factor.output_axis);
    std::swap(factor.input_weight, factor.output_weight);
  }
  return PermuteGeometry(factors, dtype, shape, deep);
}

}  // namespace poolkit
