#pragma once

#include <optional>
#include <string_view>

#include "core/small_vector.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// The role of each axis, read from a string such as "NHWC".
struct Layout {
  static Result<Layout> parse(std::string_view letters);

  /// Checks that `shape` has one extent per letter.
  Status check_rank(const Shape& shape) const;
  bool is_spatial(int axis) const { return axis != batch && axis != channel; }

  int rank = 0;
  std::optional<int> batch;
  std::optional<int> channel;
  /// In the tensor's own order.
  SmallVector<int, 3> spatial;
};

}  // namespace poolkit
