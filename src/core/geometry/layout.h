// Layout strings, which say which axes are the batch, the channels and the spatial ones.
#pragma once

#include <optional>
#include <string_view>

#include "core/small_vector.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// The role of each axis, read from a string such as "NHWC".
struct Layout {
  static Result<Layout> parse(std::string_view letters);

  /// Checks that `shape` has one extent per letter.
  Status check_rank(const Shape& shape) const;
  /// `shape` with its spatial extents replaced by `sizes`: one for all, or one for each. They must
  /// not be negative. The shape has this layout's rank, and the result is not checked for overflow.
  Result<Shape> resized(Shape shape, std::string_view argument, const PerAxis& sizes) const;
  bool is_spatial(int axis) const { return axis != batch && axis != channel; }

  int rank = 0;
  std::optional<int> batch;
  std::optional<int> channel;
  /// The spatial axes, in the tensor's own order.
  SmallVector<int, 3> spatial;
};

}  // namespace poolkit
