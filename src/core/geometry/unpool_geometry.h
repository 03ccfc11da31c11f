// The checked geometry of `max_unpool` and its gradient.
#pragma once

#include <utility>

#include "core/geometry/layout.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// The two shapes differ only in their spatial extents.
class UnpoolGeometry {
 public:
  static Result<UnpoolGeometry> create(const Shape& pooled, DType dtype,
                                       const UnpoolOptions& options);

  const Layout& layout() const { return layout_; }
  DType dtype() const { return dtype_; }
  /// The shape of y and of the indices.
  const Shape& pooled_shape() const { return pooled_shape_; }
  const Shape& unpooled_shape() const { return unpooled_shape_; }

  /// The size of a pooled plane. Its elements are called points, to tell them from those below.
  int64_t points() const { return plane_size(pooled_shape_); }
  /// The size of an unpooled plane, which is the range of the indices.
  int64_t elements() const { return plane_size(unpooled_shape_); }

 private:
  UnpoolGeometry(const Layout& layout, DType dtype, Shape pooled, Shape unpooled)
      : layout_(layout),
        dtype_(dtype),
        pooled_shape_(std::move(pooled)),
        unpooled_shape_(std::move(unpooled)) {}

  int64_t plane_size(const Shape& shape) const;

  Layout layout_;
  DType dtype_;
  Shape pooled_shape_;
  Shape unpooled_shape_;
};

}  // namespace poolkit
